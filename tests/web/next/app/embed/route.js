import { embed } from '../../embed.js';

export async function POST(request) {
  return Response.json(await embed(...(await request.json())));
}
