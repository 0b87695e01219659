package expr

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// published is a double that remembers how the payload spelt it, so that it can be sent on unchanged. CEL does not
// recognise it as the second operand of a comparison, so every call that compares gets its values through plainNumbers.
type published struct {
	types.Double
	text string
}

// digits spells a number by its value, with every digit that was published: 10.50 is "10.5".
func (p published) digits() string {
	switch {
	case strings.ContainsAny(p.text, "eE"):
		return decimal(p.Double)
	case strings.Contains(p.text, "."):
		return strings.TrimSuffix(strings.TrimRight(p.text, "0"), ".")
	default:
		return p.text
	}
}

// isRounded reports whether the double lacks some of the digits. It holds any 15.
func (p published) isRounded() bool { return len(p.text) > 15 && p.digits() != decimal(p.Double) }

// decimal never has an exponent.
func decimal(number types.Double) string { return strconv.FormatFloat(float64(number), 'f', -1, 64) }

func isFinite(number types.Double) bool {
	return !math.IsNaN(float64(number)) && !math.IsInf(float64(number), 0)
}

// spellDouble comes before string(), which would write 1250000.5 as 1.2500005e+06.
func spellDouble(value ref.Val) ref.Val {
	switch v := value.(type) {
	case published:
		return types.String(v.digits())
	case types.Double:
		return types.String(decimal(v))
	}
	return value
}

// plainNumbers replaces each published number in a value with its double. A value that is over the cost limit
// stays as it is, since its meter ends the evaluation.
func plainNumbers(value ref.Val) ref.Val {
	if budget := costLimit; !holdsPublished(value, &budget) || contentsCost(value, costLimit) > costLimit {
		return value
	}
	return plainCopy(value)
}

// holdsPublished gives up when it has looked at budget items.
func holdsPublished(value ref.Val, budget *int) bool {
	switch v := value.(type) {
	case published:
		return true
	case *types.Optional:
		return v.HasValue() && holdsPublished(v.GetValue(), budget)
	case container:
		m, isMap := value.(traits.Mapper)
		if *budget -= length(v); *budget < 0 {
			return false
		}
		for it := v.Iterator(); it.HasNext() == types.True; {
			item := it.Next()
			if isMap {
				item = m.Get(item)
			}
			if holdsPublished(item, budget) {
				return true
			}
		}
	}
	return false
}

func plainCopy(value ref.Val) ref.Val {
	switch v := value.(type) {
	case published:
		return v.Double
	case *types.Optional:
		if v.HasValue() {
			return types.OptionalOf(plainCopy(v.GetValue()))
		}
	case traits.Mapper:
		entries := make(map[ref.Val]ref.Val, length(v))
		for it := v.Iterator(); it.HasNext() == types.True; {
			key := it.Next()
			entries[key] = plainCopy(v.Get(key))
		}
		return types.NewRefValMap(types.DefaultTypeAdapter, entries)
	case traits.Lister:
		items := make([]ref.Val, length(v))
		for i := range items {
			items[i] = plainCopy(v.Get(types.Int(i)))
		}
		return types.NewRefValList(types.DefaultTypeAdapter, items)
	}
	return value
}

// distinctFunction replaces distinct(), to compare plain numbers and yet keep the published ones.
const distinctFunction = "@distinct"

func distinct(value ref.Val) ref.Val {
	list, ok := value.(traits.Lister)
	if !ok {
		return types.NoSuchOverloadErr()
	}
	var kept, seen []ref.Val
	for i := range length(list) {
		item := list.Get(types.Int(i))
		plain := plainNumbers(item)
		if !slices.ContainsFunc(seen, func(other ref.Val) bool { return plain.Equal(other) == types.True }) {
			kept, seen = append(kept, item), append(seen, plain)
		}
	}
	return types.NewRefValList(types.DefaultTypeAdapter, kept)
}

// arithmetic has the operators that take an integer beside a double. JSON has one kind of number, so the same
// key is 20 in one payload and 19.5 in the next.
var arithmetic = map[string]func(a, b ref.Val) ref.Val{
	operators.Add:      operation(traits.Adder.Add),
	operators.Subtract: operation(traits.Subtractor.Subtract),
	operators.Multiply: operation(traits.Multiplier.Multiply),
	operators.Divide:   operation(traits.Divider.Divide),
}

// mixedPrefix begins the name of what runs in place of such an operator, since CEL's own binding cannot be replaced.
const mixedPrefix = "@"

func operation[T any](apply func(T, ref.Val) ref.Val) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		if left, ok := widened(a, b).(T); ok {
			return apply(left, widened(b, a))
		}
		return types.NoSuchOverloadErr()
	}
}

// widened converts a number to the type of the other operand, if that is the wider one.
func widened(value, other ref.Val) ref.Val {
	switch v := value.(type) {
	case published:
		return v.Double
	case types.Int:
		if other.Type() == types.DoubleType {
			return types.Double(v)
		}
		if other.Type() == types.UintType && v >= 0 {
			return types.Uint(v)
		}
	case types.Uint:
		if other.Type() == types.DoubleType {
			return types.Double(v)
		}
	}
	return value
}

func numberFunctions() []cel.EnvOption {
	options := []cel.EnvOption{cel.Function(distinctFunction,
		cel.MemberOverload(distinctFunction+"_list", []*cel.Type{cel.DynType}, cel.DynType), cel.SingletonUnaryBinding(distinct))}
	for operator, apply := range arithmetic {
		name := mixedPrefix + operator
		options = append(options, cel.Function(name,
			cel.Overload(name+"_any", []*cel.Type{cel.DynType, cel.DynType}, cel.DynType), cel.SingletonBinaryBinding(apply)))
		for _, integer := range []*cel.Type{cel.IntType, cel.UintType} {
			options = append(options, cel.Function(operator,
				cel.Overload(name+"_"+integer.String()+"_double", []*cel.Type{integer, cel.DoubleType}, cel.DoubleType),
				cel.Overload(name+"_double_"+integer.String(), []*cel.Type{cel.DoubleType, integer}, cel.DoubleType)))
		}
	}
	return options
}
