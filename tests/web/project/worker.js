import { negate } from './negate.js';

self.onmessage = async ({ data }) => self.postMessage(await negate(data).catch(String));
