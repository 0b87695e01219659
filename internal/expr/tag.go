package expr

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

const notATag = "the result must be a string or a list of strings, not of type %s"

// Tag is a compiled expression that gives an event's tags. It is safe for concurrent use.
type Tag struct{ program }

// CompileTag checks and prepares source. Its error is one line that gives the position of the mistake.
func CompileTag(source string) (*Tag, error) {
	p, tree, err := NewCompiler(context.Background()).compile(filterEnvironment, source)
	if err != nil {
		return nil, err
	}
	out := tree.OutputType()
	for _, allowed := range []*cel.Type{
		cel.StringType, cel.DynType, cel.ListType(cel.StringType), cel.ListType(cel.DynType),
		cel.OptionalType(cel.StringType), cel.OptionalType(cel.DynType),
	} {
		if out.IsExactType(allowed) {
			return &Tag{p}, nil
		}
	}
	return nil, errorAt(common.NoLocation, fmt.Errorf(notATag, out))
}

// Evaluate returns the first most tags of an event, and the work done. An empty string, null and an optional
// without a value are no tag, and a payload's integer is its digits. The error holds nothing from the payload.
func (t *Tag) Evaluate(e *Event, most int) (tags []string, cost int, err error) {
	out, cost, err := t.run(e)
	if err != nil {
		return nil, cost, t.redact(err)
	}
	if optional, ok := out.(*types.Optional); ok {
		if !optional.HasValue() {
			return nil, cost, nil
		}
		out = optional.GetValue()
	}
	list, isList := out.(traits.Lister)
	if !isList {
		tags, err = appendTag(nil, out)
		return tags, cost, err
	}
	for i := range min(length(list), most) {
		if tags, err = appendTag(tags, list.Get(types.Int(i))); err != nil {
			return nil, cost, err
		}
	}
	return tags, cost, nil
}

func appendTag(tags []string, value ref.Val) ([]string, error) {
	switch v := value.(type) {
	case types.String:
		if v != "" {
			// A part of the payload would keep all of it in memory.
			tags = append(tags, strings.Clone(string(v)))
		}
	case types.Int:
		tags = append(tags, strconv.FormatInt(int64(v), 10))
	case types.Uint:
		tags = append(tags, strconv.FormatUint(uint64(v), 10))
	case published:
		if strings.ContainsAny(v.text, ".eE") {
			return nil, fmt.Errorf(notATag, value.Type().TypeName())
		}
		tags = append(tags, strings.Clone(v.text))
	case types.Null:
	default:
		return nil, fmt.Errorf(notATag, value.Type().TypeName())
	}
	return tags, nil
}
