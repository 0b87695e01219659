package schema

import "slices"

// A list is dense if it has minDense positions, and their span is at most maxSpread times as long as the list.
// Reading through that span is then quicker than looking each position up, as with one endpoint's backlog.
const minDense, maxSpread = 16, 3

// denseSpan returns the span of a list, and whether the list is dense.
func denseSpan(positions []int64) (sp Span, dense bool) {
	if len(positions) < minDense {
		return Span{}, false
	}
	sp = Span{slices.Min(positions) - 1, slices.Max(positions)}
	return sp, sp.Last-sp.After <= maxSpread*int64(len(positions))
}

// among adds the condition that a column has one of the positions. That of a dense list lets others through too,
// so the reader must pass over the rows that listed does not accept.
func (q SQL) among(where *conditions, column string, positions []int64) (listed func(position int64) bool) {
	sp, dense := denseSpan(positions)
	if !dense {
		where.add(column+` `+q.In("%s"), q.Ints(positions))
		return func(int64) bool { return true }
	}
	where.within(column, sp)
	wanted := make([]bool, sp.Last-sp.After)
	for _, position := range positions {
		wanted[position-sp.After-1] = true
	}
	return func(position int64) bool { return wanted[position-sp.After-1] }
}

// keepLast follows each row that collect has appended, and takes it off again unless keep accepts it.
func keepLast[T any](into *[]T, collected func(scanner) error, keep func(*T) bool) func(scanner) error {
	return func(s scanner) error {
		err := collected(s)
		if last := len(*into) - 1; err == nil && !keep(&(*into)[last]) {
			*into = (*into)[:last]
		}
		return err
	}
}
