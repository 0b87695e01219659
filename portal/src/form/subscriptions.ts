import type { EventType } from '../api/types';

/** An event type, or a group of those that share a prefix. Its pattern is what an endpoint subscribes to. */
export interface TreeNode {
  pattern: string;
  type?: EventType;
  children: TreeNode[];
}

export function treeOf(types: readonly EventType[]): TreeNode[] {
  const roots: TreeNode[] = [];
  const groups = new Map<string, TreeNode>();
  for (const type of types) {
    let siblings = roots;
    for (let dot = type.field.indexOf('.', 1); dot > 0; dot = type.field.indexOf('.', dot + 1)) {
      const pattern = `${type.field.slice(0, dot)}.*`;
      const group = groups.get(pattern) ?? { pattern, children: [] };
      if (!groups.has(pattern)) siblings.push(group);
      groups.set(pattern, group);
      siblings = group.children;
    }
    siblings.push({ pattern: type.field, type, children: [] });
  }
  return roots;
}

/** Whether everything that `inner` matches is matched by `outer`. */
export const covers = (outer: string, inner: string): boolean => outer === inner || (outer.endsWith('*') && inner.startsWith(outer.slice(0, -1)));

export function add(patterns: readonly string[], pattern: string): string[] {
  return patterns.some((other) => covers(other, pattern)) ? [...patterns] : [...patterns.filter((other) => !covers(pattern, other)), pattern];
}

/** Removes a pattern. A wider one that covers it gives way to the rest of what it covered. */
export function remove(patterns: readonly string[], pattern: string, tree: TreeNode[]): string[] {
  const rest = (nodes: TreeNode[]): string[] =>
    nodes.flatMap((node) => (node.pattern === pattern ? [] : covers(node.pattern, pattern) ? rest(node.children) : [node.pattern]));
  const kept = patterns.flatMap((other) => (covers(pattern, other) ? [] : covers(other, pattern) ? rest(tree).filter((part) => covers(other, part)) : [other]));
  return [...new Set(kept)];
}

/**
 * Puts back each of the patterns that were split, once all of its types are chosen again. Names that were chosen
 * beside such a pattern are in `split` too, and stay.
 */
export function rejoin(patterns: string[], split: readonly string[], types: readonly EventType[]): string[] {
  const isChosen = (chosen: string[], name: string) => chosen.some((other) => covers(other, name));
  return split.reduce((chosen, wide) => {
    const under = types.filter(({ field }) => covers(wide, field));
    if (isChosen(chosen, wide) || under.length === 0 || !under.every(({ field }) => isChosen(chosen, field))) return chosen;
    return [...chosen.filter((other) => !covers(wide, other) || split.includes(other)), wide];
  }, patterns);
}
