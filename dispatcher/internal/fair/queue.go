package fair

import "container/heap"

// Queue hands out items so that namespaces get equal service by cost, as do the tenants of each, and
// the members of each tenant. One owner's items keep their order, and an owner that had nothing
// queued does not wait for the others' backlogs. The zero value is ready; it is not safe for concurrent use.
//
// This is start-time fair queueing at each level, which unlike deficit round robin needs no quantum
// to suit costs that range from one row to megabytes.
type Queue[T any] struct {
	root    node[T]
	length  int
	arrival uint64
}

type costed[T any] struct {
	item T
	cost int
}

// node has children, or at the last level items.
type node[T any] struct {
	name string
	// start is when, in its parent's virtual time, the node's next turn is due. arrival breaks ties.
	start   int64
	arrival uint64
	// now is the node's virtual time, at which a new child starts.
	now      int64
	children map[string]*node[T]
	order    nodeHeap[T]
	items    []costed[T]
}

// Len is the number of items queued.
func (q *Queue[T]) Len() int { return q.length }

// Push queues an item whose service costs cost, at least 1.
func (q *Queue[T]) Push(o Owner, cost int, item T) {
	n := &q.root
	q.length++
	q.arrival++
	for _, name := range o.path() {
		child := n.children[name]
		if child == nil {
			if n.children == nil {
				n.children = map[string]*node[T]{}
			}
			child = &node[T]{name: name, start: n.now, arrival: q.arrival}
			n.children[name] = child
			heap.Push(&n.order, child)
		}
		n = child
	}
	n.items = append(n.items, costed[T]{item, max(cost, 1)})
}

// Peek returns the item whose turn it is.
func (q *Queue[T]) Peek() (item T, ok bool) {
	if q.length == 0 {
		return item, false
	}
	n := &q.root
	for range levels {
		n = n.order[0]
	}
	return n.items[0].item, true
}

// Pop removes the item whose turn it is.
func (q *Queue[T]) Pop() (item T, ok bool) {
	if q.length == 0 {
		return item, false
	}
	q.length--
	return q.root.pop().item, true
}

func (n *node[T]) pop() costed[T] {
	if len(n.order) == 0 {
		first := n.items[0]
		n.items[0], n.items = costed[T]{}, n.items[1:]
		return first
	}
	child := n.order[0]
	served := child.pop()
	n.now, child.start = max(n.now, child.start), child.start+int64(served.cost)
	if len(child.order) == 0 && len(child.items) == 0 {
		// Without its part of the cost, owners that come and go would keep time still, and starve those that stay.
		n.now += max(int64(served.cost/len(n.order)), 1)
		delete(n.children, child.name)
		heap.Pop(&n.order)
	} else {
		heap.Fix(&n.order, 0)
	}
	return served
}

type nodeHeap[T any] []*node[T]

func (h nodeHeap[T]) Len() int      { return len(h) }
func (h nodeHeap[T]) Swap(i, j int) { h[i], h[j] = h[j], h[i] }

func (h nodeHeap[T]) Less(i, j int) bool {
	return h[i].start < h[j].start || h[i].start == h[j].start && h[i].arrival < h[j].arrival
}

func (h *nodeHeap[T]) Push(n any) { *h = append(*h, n.(*node[T])) }

func (h *nodeHeap[T]) Pop() any {
	last := len(*h) - 1
	n := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return n
}
