import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';

const SHORTEST_SPAN_MS = 10_000;

interface ChartProps {
  readonly label: string;
  readonly times: number[];
  readonly values: (number | null)[];
  /** Told which point is under the pointer. The page's charts share one cursor. */
  readonly onPoint: (index: number | null) => void;
}

function optionsFor(box: HTMLElement, onPoint: ChartProps['onPoint']): uPlot.Options {
  // Read at each draw, so that the chart follows a change between light and dark.
  const colour = (): string => getComputedStyle(box).color;
  const fill = ({ ctx, bbox }: uPlot): CanvasGradient => {
    const gradient = ctx.createLinearGradient(0, bbox.top, 0, bbox.top + bbox.height);
    [0.28, 0.03].forEach((alpha, at) => gradient.addColorStop(at, colour().replace(')', `, ${alpha})`)));
    return gradient;
  };
  return {
    width: box.clientWidth,
    height: box.clientHeight,
    padding: [4, 0, 2, 0],
    legend: { show: false },
    axes: [{ show: false }, { show: false }],
    cursor: { y: false, drag: { x: false }, points: { show: false }, sync: { key: 'tiles' } },
    scales: {
      x: { time: false, range: (_, first, last) => [first, Math.max(last, first + SHORTEST_SPAN_MS)] },
      y: { range: (_, __, most) => [0, Math.max(1, most * 1.1)] },
    },
    series: [{}, { stroke: colour, fill, width: 1.75, points: { show: false } }],
    hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? null)] },
  };
}

export function Chart({ label, times, values, onPoint }: ChartProps): VNode {
  const element = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  useEffect(() => {
    const box = element.current;
    if (!box) return;
    const chart = (plot.current = new uPlot(optionsFor(box, onPoint), [[], []], box));
    const resizes = new ResizeObserver(() => chart.setSize({ width: box.clientWidth, height: box.clientHeight }));
    resizes.observe(box);
    return () => {
      resizes.disconnect();
      chart.destroy();
    };
  }, []);
  useEffect(() => plot.current?.setData([times, values]), [times, values]);
  return <div ref={element} class="chart" role="img" aria-label={label} />;
}
