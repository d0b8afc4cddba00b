import { check, equal, fails } from './expect.mjs';

function near(actual, expected, tolerance = 1e-4) {
  equal(actual.length, expected.length);
  const error = Math.max(...Array.from(actual, (value, i) => Math.abs(value - expected[i])));
  check(error <= tolerance, `a difference under ${tolerance}, not ${error}`);
}

/** One of the networks that ONNX Runtime 1.19 has trained. */
async function network({ ort, origin, options, keep }, name) {
  const file = (part) => `${origin}/fixtures/training/${name}/${part}`;
  const run = await (await fetch(file('run.json'))).json();
  const tensorOf = ([type, data, dims]) =>
    new ort.Tensor(type, type === 'int64' ? data.map(BigInt) : data, dims);
  const batches = run.batches.map(([x, y]) => ({
    x: tensorOf(x),
    [y[0] === 'int64' ? 'labels' : 'target']: tensorOf(y),
  }));
  const create = async (training) => keep(await ort.TrainingSession.create(training, options));
  const artifacts = {
    checkpointState: file('checkpoint'),
    trainModel: file('training_model.onnx'),
    evalModel: file('eval_model.onnx'),
    optimizerModel: file('optimizer_model.onnx'),
  };
  return {
    ...run,
    batches,
    file,
    fromArtifacts: (more) => create({ ...artifacts, ...more }),
    fromModel: (more) => create({ model: file('model.onnx'), loss: 'cross_entropy', ...more }),
  };
}

async function train(session, batches) {
  const losses = [];
  for (const batch of batches) {
    const outputs = await session.runTrainStep(batch);
    losses.push(outputs[session.trainingOutputNames[0]].data[0]);
    await session.runOptimizerStep();
    await session.lazyResetGrad();
  }
  return losses;
}

export default {
  async "artifacts give ONNX Runtime's losses"(context) {
    // A software GPU is slow to compile, and the CNN has every kind of state.
    for (const name of context.proxy
      ? ['mlp_bce']
      : context.backend === 'wasm'
        ? ['mlp_mse', 'cnn', 'transformer']
        : ['cnn']) {
      const { fromArtifacts, batches, losses, all } = await network(context, name);
      const session = await fromArtifacts();
      await session.setLearningRate(0.01);
      near(await train(session, batches), losses);
      equal(await session.getParametersSize(false), all.length);
      equal(session.placement.backend, context.backend === 'wasm' ? 'cpu' : 'webgpu');
    }
  },

  async 'a model trains, stops, goes on and is exported'(context) {
    const { fromModel, batches } = await network(context, 'mlp');
    const optimizer = { name: 'sgd', learningRate: 0.1, momentum: 0.9 };
    const first = await fromModel({ optimizer, trainable: ['w4', 'w2'] });
    equal(
      [first.trainingInputNames, first.trainingOutputNames, first.evalOutputNames],
      [['x', 'labels'], ['loss'], ['loss', 'y']],
    );
    equal(
      [...(await first.getParameterShapes())],
      [
        ['w2', [16, 16]],
        ['w4', [4, 16]],
      ],
    );
    await train(first, batches.slice(0, 3));
    await first.setLearningRate(0.25);

    const second = await fromModel({ optimizer, checkpointState: await first.saveCheckpoint() });
    equal(await second.getLearningRate(), 0.25);
    equal(await train(second, batches), await train(first, batches));

    const exported = await context.create(await second.exportModel(), context.options);
    const { y } = await second.runEvalStep(batches[0], ['y']);
    check(y instanceof context.ort.Tensor, 'a Tensor');
    near((await exported.run({ x: batches[0].x })).y.data, y.data);
  },

  async 'an adapter is trained for a 4-bit language model'(context) {
    const { ort, url, options, keep } = context;
    const create = async (more) => {
      const training = { model: url('llama.onnx'), loss: 'cross_entropy', ...more };
      return keep(await ort.TrainingSession.create(training, options));
    };
    const lora = { rank: 4, alpha: 8 };
    const first = await create({ lora, optimizer: { name: 'adamw', learningRate: 0.01 } });
    equal([...(await first.getParameterShapes()).values()].slice(0, 2), [
      [32, 4],
      [4, 64],
    ]);
    const row = (...numbers) => new ort.Tensor('int64', numbers.map(BigInt), [1, numbers.length]);
    const feeds = { input_ids: row(3, 1, 4, 1, 5), attention_mask: row(1, 1, 1, 1, 1) };
    for (const name of first.trainingInputNames.filter((name) => name.startsWith('past')))
      feeds[name] = context.floats([], [1, 1, 0, 16]);
    const batch = { ...feeds, labels: row(1, 4, 1, 5, 9) };
    const losses = await train(first, Array(4).fill(batch));
    check(losses[3] < losses[0] / 2, `a loss that falls, not ${losses}`);

    const second = await create({ lora, checkpointState: await first.saveCheckpoint() });
    const adapter = await ort.LoraAdapter.load(await second.exportAdapter());
    const exported = await context.create(await second.exportModel(), options);
    const logitsOf = async (running) => (await running).logits.data;
    near(
      await logitsOf(exported.run(feeds, { activeAdapters: [adapter] })),
      await logitsOf(first.runEvalStep(batch)),
      1e-3,
    );
    const base = await context.open('llama');
    near(await logitsOf(exported.run(feeds)), await logitsOf(base.run(feeds)));

    await fails('invalid_argument', /no setting 'r'/, () => create({ lora: { r: 4 } }));
    await fails('invalid_argument', /whole number/, () => create({ lora: { rank: 0.5 } }));
    await fails('invalid_argument', /no linear layer 'x'/, () =>
      create({ lora: { targets: ['x'] } }),
    );
  },

  async 'parameters pass as buffers, and calls keep their order'(context) {
    const { fromModel, batches } = await network(context, 'mlp');
    const [one, other] = [await fromModel(), await fromModel()];
    await train(one, batches.slice(0, 2));
    const calls = batches
      .slice(0, 2)
      .flatMap((batch) => [
        other.runTrainStep(batch),
        other.runOptimizerStep(),
        other.lazyResetGrad(),
      ]);
    const { data, dims } = await other.getContiguousParameters();
    await Promise.all(calls);
    equal(
      [data, dims],
      [(await one.getContiguousParameters(true)).data, [await one.getParametersSize()]],
    );

    await one.loadParametersBuffer(new Uint8Array(4 * data.length), true);
    near((await one.runEvalStep(batches[0])).loss.data, [Math.log(4)]);
    await one.loadParametersBuffer(data);
    equal((await one.getContiguousParameters()).data, data);
    await fails('invalid_argument', /548 floats.*not 4/, () =>
      one.loadParametersBuffer(new Uint8Array(4)),
    );
  },

  async 'mistakes are named'(context) {
    const { fromModel, fromArtifacts, file, batches } = await network(context, 'mlp');
    await fails('invalid_argument', /not 'hinge'/, () => fromModel({ loss: 'hinge' }));
    await fails('invalid_argument', /trainable is empty/, () => fromModel({ trainable: [] }));
    await fails('invalid_argument', /did you mean 'w2'/, () => fromModel({ trainable: ['W2'] }));
    await fails('invalid_argument', /no setting 'lr'/, () =>
      fromModel({ optimizer: { name: 'sgd', lr: 1 } }),
    );
    await fails('invalid_argument', /either `model`/, () => fromModel({ model: undefined }));
    await fails('no_such_file', /missing/, () => fromArtifacts({ evalModel: file('missing') }));
    await fails('invalid_model', /checkpoint '.*model.onnx'/, () =>
      fromArtifacts({ checkpointState: file('model.onnx') }),
    );

    const session = await fromArtifacts({ evalModel: '', optimizerModel: undefined });
    const damaged = await session.saveCheckpoint();
    damaged[damaged.length >> 1] ^= 1;
    await fails('invalid_model', /checkpoint: it is damaged/, () =>
      fromArtifacts({ checkpointState: damaged }),
    );
    await fails('invalid_argument', /no eval model/, () => session.runEvalStep(batches[0]));
    await fails('invalid_argument', /no optimizer model/, () => session.runOptimizerStep());
    await fails('invalid_argument', /'labels' is missing/, () =>
      session.runTrainStep({ x: batches[0].x }),
    );
    await session.release();
    const error = await fails('invalid_argument', /released/, () => session.lazyResetGrad());
    check(error instanceof context.ort.SanderlingError, 'the shared class of errors');
  },
};
