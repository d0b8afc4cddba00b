'use client';
import { useEffect } from 'react';
import { embed } from '../embed.js';

export default function Page() {
  useEffect(() => {
    globalThis.embed = embed;
  }, []);
  return <p>Sanderling</p>;
}
