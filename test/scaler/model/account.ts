// As much of EC2 and SSM as the scaler calls, in memory, so that a day takes minutes. The front is the strict one.
import type * as ec2 from '@aws-sdk/client-ec2';
import { Aws, type Send } from '../../../src/aws/client.js';
import { Pacer } from '../../../src/aws/pacing.js';
import { type Clock, HOUR, pause, SECOND } from '../../../src/base/clock.js';
import { tagList } from '../../../src/aws/tags.js';
import { tagsFor } from '../../../src/machines/index.js';

/** Each way. RunInstances takes a second longer to answer. */
const CALL_MS = 50;
const PENDING_MS = 10 * SECOND;
export const ZONES = ['us-east-1a', 'us-east-1b', 'us-east-1c'] as const;
export const [ZONE] = ZONES;
const SIZES: Record<string, [vcpus: number, gib: number]> = { large: [2, 4], xlarge: [4, 8], '4xlarge': [16, 32] };

export const sizeOf = (type: string) => SIZES[type.split('.')[1]!]!;

const refusal = (name: string, httpStatusCode = 400) =>
  Object.assign(new Error(name), { name, $metadata: { httpStatusCode } });

type Input = ec2.RunInstancesRequest & Record<string, never>;
export type Machine = ec2.Instance & { InstanceId: string; endedAt?: number; console?: string };

export class Account {
  readonly instances = new Map<string, Machine>();
  readonly routes = new Map<string, string>();
  readonly parameters = new Map<string, string>();
  readonly calls: { action: string; at: number; input: Input }[] = [];
  /** Gives the code with which a call is refused. */
  refuses: (action: string, input: Input) => string | undefined = () => undefined;
  /** The zone of each subnet. */
  readonly subnets = new Map<string, string>([['subnet-1', ZONE]]);
  /** How long a new instance is missing from searches. */
  searchLagMs = 0;
  private launched = 0;

  constructor(
    private readonly clock: Clock,
    private readonly listener: { onLaunch: (machine: Machine) => void; onEnd: (machine: Machine) => void },
  ) {}

  get minions() {
    return [...this.instances.values()].filter(({ endedAt, ClientToken }) => !endedAt && ClientToken);
  }

  connect() {
    const send = async (action: string, input: Input) => {
      await pause(this.clock, CALL_MS);
      this.calls.push({ action, at: this.clock.now(), input });
      const code = this.refuses(action, input);
      if (code) throw refusal(code, code === 'Unavailable' ? 503 : 400);
      const reply = structuredClone(this.answer(action.slice(4), input));
      await pause(this.clock, CALL_MS + (action === 'ec2:RunInstances' ? SECOND : 0));
      return reply ?? {};
    };
    return new Aws({ region: 'us-east-1', clock: this.clock, pacer: new Pacer(this.clock), send: send as Send });
  }

  add(fields: Partial<Machine>) {
    const taken = new Set([...this.instances.values()].map((one) => !one.endedAt && one.PrivateIpAddress));
    const addresses = Array.from({ length: 1000 }, (_, n) => `10.0.${(n + 4) >> 8}.${(n + 4) & 255}`);
    const machine = {
      InstanceId: `i-${(++this.launched).toString(16).padStart(8, '0')}`,
      PrivateIpAddress: addresses.find((address) => !taken.has(address)),
      State: { Name: 'pending' as const },
      LaunchTime: new Date(this.clock.now()),
      VpcId: 'vpc-1',
      Placement: { AvailabilityZone: ZONE },
      ...fields,
    };
    this.instances.set(machine.InstanceId, machine);
    this.clock.after(
      PENDING_MS,
      () => machine.State.Name === 'pending' && Object.assign(machine.State, { Name: 'running' }),
    );
    return machine;
  }

  terminate(id: string, reason = 'Client.UserInitiatedShutdown') {
    const machine = this.instances.get(id);
    if (!machine || machine.endedAt) return;
    Object.assign(machine, {
      State: { Name: 'terminated' },
      StateReason: { Message: reason },
      endedAt: this.clock.now(),
    });
    this.clock.after(HOUR, () => this.instances.delete(id));
    this.listener.onEnd(machine);
  }

  zoneOf({ NetworkInterfaces }: Input) {
    return this.subnets.get(NetworkInterfaces?.[0]?.SubnetId ?? '');
  }

  private run(input: Input) {
    const { ClientToken, ImageId, MaxCount = 1, InstanceType, TagSpecifications, InstanceMarketOptions } = input;
    const earlier = [...this.instances.values()].filter((one) => one.ClientToken === ClientToken);
    if (earlier.length > 0) return earlier;
    const Placement = { AvailabilityZone: this.zoneOf(input) };
    const fields = { ClientToken, ImageId, InstanceType, Placement, Tags: TagSpecifications![0]!.Tags };
    const launched = Array.from({ length: MaxCount }, () =>
      this.add({ ...fields, InstanceLifecycle: InstanceMarketOptions && 'spot' }),
    );
    launched.forEach(this.listener.onLaunch);
    return launched;
  }

  private answer(action: string, input: Input): object | void {
    const { instances, routes, parameters } = this;
    const { Name, Value, Names, Path, InstanceId, InstanceIds, DestinationCidrBlock } = input as Record<
      string,
      string & string[]
    >;
    const stored = (names: string[]) => ({
      Parameters: names.flatMap((name) => (parameters.has(name) ? { Name: name, Value: parameters.get(name) } : [])),
    });
    switch (action) {
      case 'GetParameters':
        return stored(Names!);
      case 'GetParametersByPath':
        return stored([...parameters.keys()].filter((name) => name.startsWith(`${Path}/`)));
      case 'PutParameter':
        if (parameters.has(Name!) && !input.Overwrite) throw refusal('ParameterAlreadyExists');
        if (Value!.length > 8192) throw refusal('ValidationException');
        return void parameters.set(Name!, Value!);
      case 'DeleteParameters':
        return Names!.forEach((name) => parameters.delete(name));
      case 'RunInstances':
        return { Instances: this.run(input) };
      case 'TerminateInstances':
        return InstanceIds!.forEach((id) => this.terminate(id));
      case 'DescribeInstances': {
        const isShown = (one: Machine) =>
          InstanceIds?.includes(one.InstanceId) ?? this.clock.now() - one.LaunchTime!.getTime() >= this.searchLagMs;
        return { Reservations: [{ Instances: [...instances.values()].filter(isShown) }] };
      }
      case 'ModifyInstanceAttribute':
        return void (instances.get(InstanceId!)!.SourceDestCheck = false);
      case 'GetConsoleOutput':
        return { Output: btoa(instances.get(InstanceId!)?.console ?? '') };
      case 'CreateRoute':
      case 'ReplaceRoute':
        return void routes.set(DestinationCidrBlock!, InstanceId!);
      case 'DeleteRoute':
        return void routes.delete(DestinationCidrBlock!);
      case 'DescribeRouteTables': {
        const Routes = [...routes].map(([DestinationCidrBlock, InstanceId]) => ({ DestinationCidrBlock, InstanceId }));
        const Associations = [...this.subnets.keys()].map((SubnetId) => ({ RouteTableAssociationId: 'a', SubnetId }));
        return { RouteTables: [{ RouteTableId: 'rtb-1', VpcId: 'vpc-1', Routes, Associations }] };
      }
      case 'DescribeSubnets':
        return {
          Subnets: [...this.subnets].map(([SubnetId, AvailabilityZone]) => ({
            SubnetId,
            VpcId: 'vpc-1',
            AvailabilityZone,
          })),
        };
      case 'DescribeSecurityGroups':
        return {
          SecurityGroups: [{ GroupId: 'sg-1', Tags: tagList(tagsFor({ name: 'kube-up', tags: {} }, 'minion')) }],
        };
      case 'DescribeAvailabilityZones':
        return { AvailabilityZones: ZONES.map((ZoneName) => ({ ZoneName, State: 'available' })) };
      case 'DescribeInstanceTypeOfferings': {
        const [{ Values = [] } = {}] = (input as ec2.DescribeInstanceTypeOfferingsRequest).Filters ?? [];
        return {
          InstanceTypeOfferings: Values.flatMap((InstanceType) =>
            ZONES.map((Location) => ({ InstanceType, Location })),
          ),
        };
      }
      case 'DescribeInstanceTypes':
        return {
          InstanceTypes: (input as ec2.DescribeInstanceTypesRequest).InstanceTypes!.map((type) => ({
            InstanceType: type,
            VCpuInfo: { DefaultVCpus: sizeOf(type)[0] },
            MemoryInfo: { SizeInMiB: sizeOf(type)[1] * 1024 },
          })),
        };
      case 'DescribeImages':
        return {
          Images: [{ ImageId: (input as ec2.DescribeImagesRequest).ImageIds?.[0] ?? 'ami-1', State: 'available' }],
        };
      default:
        throw new Error(`The model of the account does not know ${action}`);
    }
  }
}
