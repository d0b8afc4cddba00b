// The page's address may name ?model= (on the Hub, or a folder's URL), &file= and &tokens=.
import { byId } from '../../common/elements.js';
import { type Chat, openChat } from './chat.js';

const query = new URLSearchParams(location.search);
const model = query.get('model') ?? 'HuggingFaceTB/SmolLM2-135M-Instruct';
const [repository, file] = locate();
const mostTokens = Number(query.get('tokens') ?? 512);

const question = byId<HTMLInputElement>('question');
const send = byId<HTMLButtonElement>('send');
const stop = byId<HTMLButtonElement>('stop');

function locate(): [repository: string, file: string] {
  // The default is what examples/generative/convert.py wrote, which serve.mjs serves.
  if (!query.has('model') && !query.has('file')) {
    return [`/converted/${model}/`, 'onnx/model_q4.onnx'];
  }
  const isUrl = /^(https?:|\/)/.test(model);
  return [
    isUrl ? model.replace(/\/?$/, '/') : `https://huggingface.co/${model}/resolve/main/`,
    query.get('file') ?? 'onnx/model_q4f16.onnx',
  ];
}

function report(text: string, failed = false): void {
  byId('status').textContent = text;
  byId('status').classList.toggle('failed', failed);
}

function addMessage(role: string, text: string): HTMLElement {
  const message = Object.assign(document.createElement('li'), {
    className: role,
    textContent: text,
  });
  byId('messages').append(message);
  message.scrollIntoView({ block: 'end' });
  return message;
}

function setAnswering(answering: boolean): void {
  send.disabled = answering;
  stop.hidden = !answering;
}

async function ask(chat: Chat, text: string): Promise<void> {
  addMessage('user', text);
  const reply = addMessage('assistant', '');
  const start = performance.now();
  let tokens = 0;
  for await (const answer of chat.answer(text, mostTokens)) {
    reply.textContent = answer;
    reply.scrollIntoView({ block: 'end' });
    const rate = (1000 * ++tokens) / (performance.now() - start);
    report(`${rate.toFixed(1)} tokens a second on ${chat.session.placement.device}`);
    if (stop.hidden) break;
  }
}

try {
  const chat = await openChat(repository, file, (fraction) =>
    report(`Loading ${model}${fraction === undefined ? '…' : `: ${Math.round(100 * fraction)}%`}`),
  );
  report(`${model} is ready.`);
  setAnswering(false);
  stop.onclick = () => (stop.hidden = true);
  document.forms[0].onsubmit = (event) => {
    event.preventDefault();
    setAnswering(true);
    ask(chat, question.value)
      .catch((error) => report(String(error), true))
      .finally(() => setAnswering(false));
    question.value = '';
  };
} catch (error) {
  report(`Could not load ${model}. ${String(error)}`, true);
}
