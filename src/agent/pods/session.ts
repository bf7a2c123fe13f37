import { SECOND } from '../../base/clock.js';
import { keyOf } from '../../kube/index.js';
import { AGENT_ANNOTATIONS } from '../../resources/agent.js';
import type { ContainerStatus, Pod } from '../../resources/core/index.js';
import { hasEnded } from '../../resources/index.js';
import { withMetadata } from '../sdk/edits.js';
import { Game } from '../sdk/game.js';
import { type ClusterLink, ClusterRecord } from '../store/cluster-record.js';
import { SdkServer } from '../transport/sdk-server.js';
import type { GamePod } from './hand-off.js';

/** Annotations that the agent keeps on each of its servers. One with no value is taken off. */
export type Notices = Readonly<Record<string, string | undefined>>;

/** `none seen` is not certain: we may have missed an allocation. */
export type Play = 'may be on' | 'none seen' | 'over';

interface SessionOptions {
  /** Whether the game was served by an agent that died. */
  readonly recovered: boolean;
  readonly isNodeFinished?: () => boolean;
}

const RETIRE = AGENT_ANNOTATIONS.retire;
// No pod status shows it, but its pings do.
const UNSEEN_CONTAINER = 'unseen';

/** All that the agent holds for one game's pod. */
export class Session {
  readonly key: string;
  readonly record: ClusterRecord;
  readonly sdk: SdkServer;
  readonly isRecovered: boolean;
  private readonly game: Game;
  private containers: readonly ContainerStatus[] = [];
  private checkedContainer: string | undefined;
  private notices: Notices = {};
  private isServing = false;
  /** When we took over from an agent that died. A game that started before that has lost its health stream. */
  private recoveredAt = -Infinity;

  constructor(
    readonly pod: GamePod,
    private readonly link: ClusterLink,
    { recovered, isNodeFinished }: SessionOptions,
  ) {
    this.key = keyOf(pod);
    this.isRecovered = recovered;
    this.record = new ClusterRecord(pod, link);
    this.game = new Game(this.record, link.clock, isNodeFinished);
    // Before any socket is open, or this would undo what the game says first.
    if (recovered) this.game.match.doubt();
    this.sdk = new SdkServer(this.game, link.clock);
    this.record.onChange(() => this.follow());
    this.record.observe(link.servers.get(this.key));
  }

  get play(): Play {
    const { match } = this.game;
    if (!this.isServing || !this.record.versions) return 'may be on';
    if (match.isOver) return 'over';
    return match.mayBeOn(this.link.clock.now()) ? 'may be on' : 'none seen';
  }

  /** Until the sockets are ours, the game may be another agent's, and we must not judge it. */
  begin(): void {
    this.isServing = true;
    if (this.isRecovered) this.recoveredAt = this.link.clock.now();
    this.follow();
  }

  observePod(pod: Pod | undefined): void {
    if (pod?.metadata.uid !== this.pod.podUid) return;
    this.containers = pod.status?.containerStatuses ?? [];
    this.follow();
  }

  notify(notices: Notices): void {
    this.notices = notices;
    this.follow();
  }

  finishIfIdle(): void {
    if (this.isServing) this.game.finishIfIdle();
  }

  /** Does without what the API server would have told us, and the game. */
  liveBehindFence(): void {
    this.record.showDraft();
    const { health } = this.game;
    const rule = this.record.versions?.draft.spec.health;
    if (!rule || this.checkedContainer !== undefined || !health.hasHeardGame) return;
    this.checkedContainer = UNSEEN_CONTAINER;
    health.start(rule, { excused: false });
  }

  /** Stops serving. What the game has written is still stored. */
  end(): void {
    this.isServing = false;
    this.sdk.close();
    this.game.close();
  }

  private follow(): void {
    const draft = this.record.versions?.draft;
    if (!this.isServing || !draft) return;

    // Health is counted from the start of the game's container, so an image may take any time to pull.
    const container = this.containers.find(({ name }) => name === draft.spec.container);
    const running = container?.state?.running;
    if (running && container.containerID !== this.checkedContainer) {
      this.checkedContainer = container.containerID;
      const excused = Date.parse(running.startedAt ?? '') < this.recoveredAt + SECOND;
      this.game.health.start(draft.spec.health, { excused });
    }
    if (container?.state?.terminated) this.game.match.stop();
    if (hasEnded(draft)) return;

    // Its streams are broken for good, so it would hear of no allocation, and nobody would notice if it hung.
    const retire = this.notices[RETIRE] ?? (this.isRecovered ? 'AgentRestarted' : undefined);
    const notices = Object.entries(retire ? { ...this.notices, [RETIRE]: retire } : this.notices);
    this.record.save(notices.reduce((server, [key, value]) => withMetadata(server, 'annotations', key, value), draft));
  }
}
