import { formatOfFile, parseDocument } from '../../lib/config/formats/parse-document.js';
import { LiveValues } from '../../lib/config/layers/live-values.js';
import { type ValueSettings, ValuesBuilder } from '../../lib/config/values/values-builder.js';

export async function layerOf(name: string, content: string) {
  return { layer: name, tree: await parseDocument(`The document ${name}`, content, formatOfFile(name)!, []) };
}

/** The live values of some documents, lowest first, with no server. `edit` throws if the edit is rejected. */
export async function liveValuesOf(documents: Record<string, string>, config: ValueSettings['config'] = {}) {
  const builder = new ValuesBuilder({ appName: 'orders', profiles: [], config });
  let layers = await Promise.all(Object.entries(documents).map(([name, content]) => layerOf(name, content)));
  const live = new LiveValues(await builder.build(layers));
  const edit = async (content: string, name = layers.at(-1)!.layer) => {
    const edited = await layerOf(name, content);
    const next = layers.map((layer) => (layer.layer === name ? edited : layer));
    const before = live.swap(await builder.build(next));
    layers = next;
    live.tell(before);
  };
  return { live, edit, layers };
}
