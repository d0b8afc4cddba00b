# Programs that are written for ONNX Runtime, with ONNX Runtime itself to compare against.
name: sanderling-clients
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu=2.13  # for silero-vad
  - pip:
      - fastembed==0.10.0
      - magika==1.0.3
      - ml_dtypes==0.7.0
      - onnxruntime==1.32.0
      - piper-tts==1.8.0
      - rapidocr==3.10.0
      - ray==2.61.0
      - silero-vad==6.3
