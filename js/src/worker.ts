// Either kind of worker, as a file for the pages that forbid workers from `blob:` URLs.
import { platform } from '#platform';

platform.workerFile = () => new URL(location.href);
void (self.name === 'sanderling proxy'
  ? import('./proxy/worker.js')
  : import('./thread-worker.js'));
