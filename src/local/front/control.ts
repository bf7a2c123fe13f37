import type { IncomingMessage } from 'node:http';
import * as z from 'zod';
import { messageOf } from '../../base/errors.js';
import type { NewImage } from './debian-images.js';
import { type Fault, faultSchema } from './faults.js';
import { jsonMessage, type Message, parseJson } from './wire.js';

export const CONTROL_PATH = '/_kube-up/';

export interface Controls {
  /** Returns a way to lift it. */
  inject(fault: Fault): () => void;
  liftFaults(): void;
  /** Gives an instance a spot interruption notice, and terminates it after `noticeMs`: two minutes by default. */
  interrupt(instanceId: string, noticeMs?: number): void;
  /** Drops the packets between a zone and all else, and refuses launches there. Gives the ids of its live instances. */
  cutOff(zone: string): Promise<string[]>;
  /** Gives the zones that were cut off. */
  reconnect(): Promise<string[]>;
  /** Gives the id of a Debian image that is newer than all before it. */
  publishImage(image?: NewImage): string;
  withdrawImage(imageId: string): void;
}

const interruptionSchema = z.strictObject({ instanceId: z.string(), noticeMs: z.number().nonnegative().optional() });

const outageSchema = z.strictObject({ zone: z.string() });

const imageSchema = z.strictObject({ arch: z.enum(['amd64', 'arm64']).optional(), boots: z.boolean().optional() });

const withdrawalSchema = z.strictObject({ imageId: z.string() });

const answer = (content: unknown, status = 200): Message => jsonMessage(content, status, 'application/json');

/** The front's own routes: its health, and the controls for tests that run in another process. */
export async function answerControl(
  controls: Controls,
  machines: boolean,
  request: IncomingMessage,
  body: Buffer,
): Promise<Message> {
  const route = `${request.method} ${request.url?.slice(CONTROL_PATH.length)}`;
  try {
    switch (route) {
      case 'GET health':
        // The first release's has no format.
        return answer({ machines, format: 2 });
      case 'POST faults':
        controls.inject(faultSchema.parse(parseJson(body)));
        return answer({});
      case 'DELETE faults':
        controls.liftFaults();
        return answer({});
      case 'POST interruptions': {
        const { instanceId, noticeMs } = interruptionSchema.parse(parseJson(body));
        controls.interrupt(instanceId, noticeMs);
        return answer({});
      }
      case 'POST zone-outages':
        return answer({ instanceIds: await controls.cutOff(outageSchema.parse(parseJson(body)).zone) });
      case 'DELETE zone-outages':
        return answer({ zones: await controls.reconnect() });
      case 'POST images':
        return answer({ imageId: controls.publishImage(imageSchema.parse(parseJson(body))) });
      case 'POST image-withdrawals':
        controls.withdrawImage(withdrawalSchema.parse(parseJson(body)).imageId);
        return answer({});
      default:
        return answer({ error: `The front has no route ${route}.` }, 404);
    }
  } catch (error) {
    return answer({ error: error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error) }, 400);
  }
}
