# What only `make bench` and `make test-all` need: PyTorch to export models, and the newest
# ONNX Runtime with its WebGPU provider to race against.
name: sanderling-export
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu=2.13
  - torchvision=0.28=cpu*
  - libvulkan-loader
  - pip:
      - diffusers==0.43.0
      - gguf==0.19.0
      - onnx==1.24.0
      - onnxruntime==1.31.1
      - onnxruntime-ep-webgpu==0.4.0
      - onnxruntime-genai==0.18.0
      - onnxscript==0.7.2
      - peft==0.22.0
      - timm==1.0.32
      - transformers==5.17.0
