/**
 * `thread/main.ts` and all that it imports, as one script. The build writes it. A string goes
 * wherever a bundler takes this package, and a file of its own would be left behind.
 */
export declare const THREAD_SOURCE: string;
