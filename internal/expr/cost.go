package expr

import (
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// A unit of cost is about one step of the interpreter. The limit counts work rather than time, so that
// a busy machine never changes a filter's verdict.
const (
	costLimit    = 10_000
	bytesPerUnit = 200
	// regexWeight is how much dearer a byte is for each instruction of a regular expression than for a comparison.
	regexWeight = 4
	// timeZoneCost covers loading a zone's rules, which CEL does on every call.
	timeZoneCost = 200
	// evaluationCost covers setting an evaluation up. It counts in a Verdict, and not against the limit.
	evaluationCost = 2
)

// estimator prices the meters, and so nothing else by size.
type estimator struct{}

func (estimator) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	cost := 1
	switch {
	case function == meterContents:
		cost = contentsCost(args[0], costLimit)
	case function == meterOperand:
		cost = 0
		if args[1] != types.IntZero {
			cost = contentsCost(args[0], costLimit)
		}
	case function == meterOptional:
		cost = 0
	case function == meterText, function == meterSpelling:
		weight, _ := args[1].(types.Int)
		cost = textLength(args[0]) * int(weight) / bytesPerUnit
	case function == meterExtension:
		name, _ := args[1].(types.String)
		if list, ok := args[2].(traits.Lister); ok {
			cost = extensionCost(string(name), list)
		}
	case function == meterKeys:
		if m, ok := args[0].(traits.Mapper); ok {
			cost = length(m)
		}
	case takesTimeZone(function, len(args)):
		cost = timeZoneCost
	}
	return new(uint64(max(cost, 0)))
}

// container is a list or a map.
type container interface {
	traits.Iterable
	traits.Sizer
}

// contentsCost stops counting once it is over budget, so that measuring is cheap too.
func contentsCost(value ref.Val, budget int) int {
	if optional, ok := value.(*types.Optional); ok && optional.HasValue() {
		return contentsCost(optional.GetValue(), budget)
	}
	items, ok := value.(container)
	if !ok {
		return textLength(value) / bytesPerUnit
	}
	cost := length(items)
	if cost > budget {
		return cost
	}
	for it := items.Iterator(); cost <= budget && it.HasNext() == types.True; {
		item := it.Next()
		cost += contentsCost(item, budget-cost)
		if m, ok := value.(traits.Mapper); ok {
			cost += contentsCost(m.Get(item), budget-cost)
		}
	}
	return cost
}

func length(items traits.Sizer) int {
	size, _ := items.Size().(types.Int)
	return int(size)
}

func textLength(value ref.Val) int {
	switch v := value.(type) {
	case types.String:
		return len(v)
	case types.Bytes:
		return len(v)
	}
	return 0
}
