// The Price List API, in US dollars an hour.
import * as z from 'zod';
import type { Aws } from './client.js';

export const HOURS_PER_MONTH = 730;

/** Each public IPv4 address costs the same in every region. */
export const PUBLIC_ADDRESS_PRICE = 0.005;

const dimension = z.object({ pricePerUnit: z.object({ USD: z.coerce.number() }) });
const product = z.object({
  terms: z.object({ OnDemand: z.record(z.string(), z.object({ priceDimensions: z.record(z.string(), dimension) })) }),
});

async function onDemandPrice(aws: Aws, attributes: Record<string, string>): Promise<number | undefined> {
  const Filters = Object.entries({ regionCode: aws.region, ...attributes }).map(([Field, Value]) => ({
    Type: 'TERM_MATCH' as const,
    Field,
    Value,
  }));
  // The SDK wraps each product's JSON in a String of its own.
  const reply = (await aws.call('pricing:GetProducts', { ServiceCode: 'AmazonEC2', Filters })) as {
    PriceList?: unknown[];
  };
  // A type may have a second product, for capacity blocks, at a price of zero.
  return (reply.PriceList ?? [])
    .flatMap((text) => Object.values(product.safeParse(JSON.parse(String(text))).data?.terms.OnDemand ?? {}))
    .flatMap(({ priceDimensions }) => Object.values(priceDimensions))
    .map(({ pricePerUnit }) => pricePerUnit.USD)
    .find((price) => price > 0);
}

export const instancePrice = (aws: Aws, instanceType: string): Promise<number | undefined> =>
  onDemandPrice(aws, {
    instanceType,
    operatingSystem: 'Linux',
    tenancy: 'Shared',
    preInstalledSw: 'NA',
    capacitystatus: 'Used',
  });

export async function diskPricePerGb(aws: Aws): Promise<number | undefined> {
  const monthly = await onDemandPrice(aws, { productFamily: 'Storage', volumeApiName: 'gp3' });
  return monthly && monthly / HOURS_PER_MONTH;
}
