package expr

import (
	"math/bits"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/ext"
)

const (
	maxFormatPrecision = 100
	maxOptMapNodes     = 256
	// sortByKeys is the function that sortBy() expands to.
	sortByKeys = "@sortByAssociatedKeys"
)

// extensions are pinned to versions, so that an upgrade of cel-go adds no function that has no price.
// These versions also leave all pricing to the estimator.
func extensions() []cel.EnvOption {
	return []cel.EnvOption{
		cel.ASTValidators(anyFormat{}),
		ext.Strings(ext.StringsVersion(4), ext.StringsMaxPrecision(maxFormatPrecision)),
		ext.Lists(ext.ListsVersion(2)),
		ext.Encoders(ext.EncodersVersion(0)),
		cel.OptionalTypes(cel.OptionalTypesVersion(2)),
		limitOptMap,
	}
}

// anyFormat takes the place of the validator of format(), which refuses calls that work, such as one with a spare argument.
type anyFormat struct{}

func (anyFormat) Name() string { return "cel.validator.string_format" }

func (anyFormat) Validate(*cel.Env, cel.ValidatorConfig, *ast.AST, *cel.Issues) {}

// limitOptMap bounds the two macros that copy their target, and so double an expression at each link of a chain.
func limitOptMap(env *cel.Env) (*cel.Env, error) {
	var limited []cel.Macro
	for _, macro := range env.Macros() {
		name := macro.Function()
		if name != "optMap" && name != "optFlatMap" {
			continue
		}
		limited = append(limited, cel.ReceiverMacro(name, macro.ArgCount(),
			func(factory cel.MacroExprFactory, target ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
				if len(nodesOf(target)) > maxOptMapNodes {
					return nil, factory.NewError(target.ID(), "the expression before "+name+"() is over the size limit; use a shorter chain")
				}
				return macro.Expander()(factory, target, args)
			}))
	}
	return cel.Macros(limited...)(env)
}

// arguments are those of a call, the receiver first. They may be of any number and type.
type arguments []ref.Val

// prices has what each extension costs beyond a pass over its arguments' contents. Functions that take
// constant time, such as orValue, are not listed.
var prices = map[string]func(arguments) int{
	"charAt": linear, "lowerAscii": linear, "upperAscii": linear, "substring": linear, "trim": linear, "reverse": linear,
	"strings.quote": linear, "base64.encode": linear, "base64.decode": linear,
	"slice": linear, "optional.unwrap": linear, "unwrapOpt": linear,

	"indexOf": searchPrice, "lastIndexOf": searchPrice,
	"split": func(a arguments) int { return a.occurrences(2) },
	"replace": func(a arguments) int {
		return a.occurrences(3) * (len(a.text(2)) + 10) / bytesPerUnit
	},
	"join":   func(a arguments) int { return a.length(0) * len(a.text(1)) / bytesPerUnit },
	"format": func(a arguments) int { return 4 * (a.contents() + strings.Count(a.text(0), "%")) },

	"lists.range": func(a arguments) int { return a.number(0, 0) },
	"flatten":     func(a arguments) int { return a.contents() * min(a.number(1, 1), a.contents()) / 100 },
	"distinct":    func(a arguments) int { return a.contents() * a.length(0) / 50 },
	"sort":        sortPrice, sortByKeys: sortPrice,
}

func linear(arguments) int { return 0 }

// searchPrice covers a search that compares the whole pattern at every position.
func searchPrice(a arguments) int { return len(a.text(0)) * (len(a.text(1)) / 4) / bytesPerUnit }

func sortPrice(a arguments) int { return a.contents() * bits.Len(uint(a.length(0))) / 4 }

func extensionCost(function string, list traits.Lister) int {
	var a arguments
	for i := range length(list) {
		a = append(a, list.Get(types.Int(i)))
	}
	cost := a.contents()
	if cost > costLimit {
		return cost
	}
	return cost + prices[function](a)
}

func (a arguments) contents() (cost int) {
	for _, value := range a {
		cost += contentsCost(value, costLimit-cost)
	}
	return cost
}

func (a arguments) at(i int) ref.Val {
	if i < len(a) {
		return a[i]
	}
	return types.NullValue
}

func (a arguments) text(i int) string {
	text, _ := a.at(i).(types.String)
	return string(text)
}

func (a arguments) length(i int) int {
	if list, ok := a.at(i).(traits.Lister); ok {
		return length(list)
	}
	return 0
}

// number is capped so that no price overflows.
func (a arguments) number(i, otherwise int) int {
	if n, ok := a.at(i).(types.Int); ok && n >= 0 {
		return int(min(n, 1<<30))
	}
	return otherwise
}

// occurrences counts the second argument in the first, up to the limit in argument i.
func (a arguments) occurrences(i int) int {
	n := strings.Count(a.text(0), a.text(1))
	return min(n, a.number(i, n))
}
