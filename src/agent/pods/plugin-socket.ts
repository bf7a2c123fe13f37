import { once } from 'node:events';
import { readlink, rename, rm, symlink } from 'node:fs/promises';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { connect } from 'node:net';
import { basename, join } from 'node:path';
import { messageOf, systemCode } from '../../base/errors.js';

export interface PodHandler {
  add(sandbox: string): Promise<void>;
  remove(sandbox: string): Promise<void>;
}

const LINK = 'agent.sock';
const POD_PATH = /^\/v1\/pods\/([\w-]+)$/;

/**
 * Where the CNI plugin calls. Each agent on a node listens at `REVISION.sock`, and the link `agent.sock` leads to the
 * one that takes new pods.
 */
export class PluginSocket {
  private readonly server: Server;

  constructor(
    private readonly folder: string,
    private readonly revision: string,
    private readonly pods: PodHandler,
  ) {
    this.server = createServer((request, response) => void this.answer(request, response));
  }

  async listen(): Promise<void> {
    await rm(this.socketOf(this.revision), { force: true });
    await once(this.server.listen(this.socketOf(this.revision)), 'listening');
  }

  /** The revision that the link leads to. */
  async holder(): Promise<string | undefined> {
    try {
      return basename(await readlink(join(this.folder, LINK)), '.sock');
    } catch (error) {
      if (systemCode(error) === 'ENOENT') return undefined;
      throw error;
    }
  }

  /** In one step, so that the plugin always finds one agent or the other. */
  async take(): Promise<void> {
    const draft = join(this.folder, `${this.revision}.link`);
    await rm(draft, { force: true });
    await symlink(`${this.revision}.sock`, draft);
    await rename(draft, join(this.folder, LINK));
  }

  /** An agent that is only slow still counts as running. */
  async isRunning(revision: string): Promise<boolean> {
    const socket = connect(this.socketOf(revision));
    try {
      await once(socket, 'connect');
      return true;
    } catch (error) {
      return systemCode(error) !== 'ECONNREFUSED' && systemCode(error) !== 'ENOENT';
    } finally {
      socket.destroy();
    }
  }

  close(): void {
    this.server.close();
    this.server.closeAllConnections();
  }

  private socketOf(revision: string): string {
    return join(this.folder, `${revision}.sock`);
  }

  private async answer({ method, url = '' }: IncomingMessage, response: ServerResponse): Promise<void> {
    const [, sandbox] = POD_PATH.exec(url) ?? [];
    try {
      if (sandbox && method === 'PUT') await this.pods.add(sandbox);
      else if (sandbox && method === 'DELETE') await this.pods.remove(sandbox);
      else response.statusCode = 404;
      response.end();
    } catch (error) {
      // The plugin passes this on, and it ends up in the pod's events.
      response.writeHead(503).end(messageOf(error));
    }
  }
}
