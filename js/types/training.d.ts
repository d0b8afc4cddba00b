// The surface of `sanderling/training`: that of the other entry points, and TrainingSession.
import type { FileType, InferenceSession } from './session.js';
import type { TypedTensor } from './tensor.js';

export * from './index.js';

/** The files that ONNX Runtime's `generate_artifacts` writes. */
export interface TrainingSessionCreateOptions {
  checkpointState: FileType;
  trainModel: FileType;
  evalModel?: FileType;
  optimizerModel?: FileType;
}

export declare namespace TrainingSession {
  type UriOrBuffer = string | Uint8Array;

  interface OptimizerOptions {
    /** By default 0.001. A checkpoint's own takes its place. */
    learningRate?: number;
    weightDecay?: number;
    /** The gradients are scaled down until the L2 norm of them all is no larger. */
    maxGradientNorm?: number;
  }
  interface AdamW extends OptimizerOptions {
    name: 'adamw';
    beta1?: number;
    beta2?: number;
    epsilon?: number;
  }
  interface Sgd extends OptimizerOptions {
    name: 'sgd';
    momentum?: number;
  }

  /** Each target layer `x W` gains `x A B alpha / rank`, and only A and B are trained. */
  interface Lora {
    /** By default 8. */
    rank?: number;
    /** By default the rank. */
    alpha?: number;
    /** Linear layers, such as 'q_proj'. By default all but the output layers. */
    targets?: readonly string[];
  }

  /** How to train an ordinary ONNX model. */
  interface ModelOptions {
    model: FileType;
    /** 'cross_entropy', 'mse', 'bce_with_logits', 'l1', or the name of one of the model's outputs. */
    loss: string;
    /**
     * The names of weights, modules or nodes, or patterns with `*` and `?`. By default the weights
     * that the checkpoint trains, or without one, all. An empty array is an error.
     */
    trainable?: readonly string[];
    /** Trains an adapter in place of the model's weights. */
    lora?: Lora;
    /** By default 'adamw'. Both update as PyTorch's do. */
    optimizer?: 'adamw' | 'sgd' | AdamW | Sgd;
    /** To go on from. */
    checkpointState?: FileType;
    /** The output that the loss judges. By default the first. */
    prediction?: string;
    /** The input that it is compared with. By default 'labels' for cross-entropy, else 'target'. */
    target?: string;
    /** For cross-entropy. By default 1 if the prediction has four axes or more, else the last. */
    classAxis?: number;
    /** Fixes what Dropout draws, and what an adapter starts from. */
    seed?: number;
  }

  interface ExportOptions {
    /** Any values of the model. By default the eval step's outputs that follow the loss. */
    outputs?: readonly string[];
    /** In Node, a file to replace as `saveCheckpoint` does. */
    path?: string | URL;
  }
}

/** Calls take effect in the order in which they are made. One that fails changes nothing. */
export interface TrainingSession {
  /** The first output of each kind of step is the loss. Without an eval model its lists are empty. */
  readonly trainingInputNames: readonly string[];
  readonly trainingOutputNames: readonly string[];
  readonly evalInputNames: readonly string[];
  readonly evalOutputNames: readonly string[];
  /** With the steps of a train step. */
  readonly placement: InferenceSession.Placement;
  readonly statistics: InferenceSession.Statistics;

  /** Computes the loss, and adds its gradients to those since the last reset. */
  runTrainStep: InferenceSession['run'];
  /** Without Dropout, and with BatchNorm's running statistics. */
  runEvalStep: InferenceSession['run'];
  runOptimizerStep(options?: InferenceSession.RunOptions): Promise<void>;
  /** The next train step starts the sums afresh. */
  lazyResetGrad(): Promise<void>;
  getLearningRate(): Promise<number>;
  setLearningRate(rate: number): Promise<void>;

  /** In the order of the buffer. `trainableOnly` is true by default, here and below. */
  getParameterShapes(trainableOnly?: boolean): Promise<Map<string, readonly number[]>>;
  getParametersSize(trainableOnly?: boolean): Promise<number>;
  getContiguousParameters(trainableOnly?: boolean): Promise<TypedTensor<'float32'>>;
  loadParametersBuffer(buffer: Uint8Array | Float32Array, trainableOnly?: boolean): Promise<void>;

  /**
   * In ONNX Runtime's format, with all that it takes to go on as if without a stop. In Node it can
   * also go to a file, which is replaced whole or not at all.
   */
  saveCheckpoint(path?: string | URL): Promise<Uint8Array<ArrayBuffer>>;
  /**
   * The trained model as ordinary ONNX. With `lora` it is the model as it was, with overridable
   * initializers that take an adapter.
   */
  exportModel(options?: TrainingSession.ExportOptions): Promise<Uint8Array<ArrayBuffer>>;
  /** With `lora`, an `.onnx_adapter` file for that model. The path is as `saveCheckpoint`'s. */
  exportAdapter(path?: string | URL): Promise<Uint8Array<ArrayBuffer>>;
  release(): Promise<void>;
}

export interface TrainingSessionFactory {
  create(
    training: TrainingSession.ModelOptions | TrainingSessionCreateOptions,
    options?: InferenceSession.SessionOptions,
  ): Promise<TrainingSession>;
}

export declare const TrainingSession: TrainingSessionFactory;
