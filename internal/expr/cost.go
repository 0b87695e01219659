package expr

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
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
)

// CEL charges for a call after it has run, and charges 1 when its arguments' types were not known at
// compile time, as a payload's never are. So each argument is passed through a meter: an identity
// function that is charged for what the call is about to do. No user can write these names.
const (
	meterContents = "@contents" // everything in the value
	meterText     = "@text"     // the bytes of a string, times a weight
	meterKeys     = "@keys"     // the keys of a map, which a loop copies before it starts
)

func meterFunction(name string) cel.EnvOption {
	t := cel.TypeParamType("T")
	return cel.Function(name, cel.Overload(name+"_meter", []*cel.Type{t, cel.IntType}, t,
		cel.BinaryBinding(func(value, _ ref.Val) ref.Val { return value })))
}

type meterWriter struct {
	ast.ExprFactory
	lastID int64
}

func addMeters(tree *ast.AST) error {
	w := &meterWriter{ExprFactory: ast.NewExprFactory(), lastID: ast.MaxID(tree)}
	var nodes []ast.Expr
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) { nodes = append(nodes, e) }))
	for _, e := range nodes {
		if e.Kind() == ast.CallKind {
			if err := w.meterCall(e); err != nil {
				return err
			}
		}
		if e.Kind() == ast.ComprehensionKind {
			c := e.AsComprehension()
			e.SetKindCase(w.NewComprehension(e.ID(), w.wrap(meterKeys, c.IterRange(), 1), c.IterVar(),
				c.AccuVar(), c.AccuInit(), c.LoopCondition(), c.LoopStep(), c.Result()))
		}
	}
	return nil
}

func (w *meterWriter) meterCall(e ast.Expr) error {
	call := e.AsCall()
	name, args := call.FunctionName(), slices.Clone(call.Args())
	if call.IsMemberFunction() {
		args = slices.Insert(args, 0, call.Target())
	}
	switch {
	case name == operators.LogicalAnd, name == operators.LogicalOr, name == operators.LogicalNot,
		name == operators.Conditional, name == operators.NotStrictlyFalse:
		return nil
	case name == overloads.Matches && len(args) == 2:
		size, err := regexSize(args[1])
		if err != nil {
			return err
		}
		args[0] = w.wrap(meterText, args[0], size*regexWeight)
	default:
		meter := meterText
		if name == operators.Equals || name == operators.NotEquals || name == operators.In || name == operators.Add {
			meter = meterContents
		}
		for i, arg := range args {
			accumulator := arg.Kind() == ast.IdentKind && arg.AsIdent() == w.AccuIdentName()
			if arg.Kind() != ast.LiteralKind && !accumulator {
				args[i] = w.wrap(meter, arg, 1)
			}
		}
	}
	if call.IsMemberFunction() {
		e.SetKindCase(w.NewMemberCall(e.ID(), name, args[0], args[1:]...))
	} else {
		e.SetKindCase(w.NewCall(e.ID(), name, args...))
	}
	return nil
}

func (w *meterWriter) wrap(meter string, value ast.Expr, weight int) ast.Expr {
	w.lastID += 2
	return w.NewCall(w.lastID, meter, value, w.NewLiteral(w.lastID-1, types.Int(weight)))
}

// regexSize returns the number of instructions in a pattern, which bounds its work for each byte of text.
func regexSize(pattern ast.Expr) (int, error) {
	text, ok := pattern.AsLiteral().(types.String)
	if !ok {
		return 0, errors.New("the pattern of matches() must be a quoted string")
	}
	parsed, err := syntax.Parse(string(text), syntax.Perl)
	if err != nil {
		return 0, fmt.Errorf("the pattern of matches(): %w", err)
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return 0, fmt.Errorf("the pattern of matches(): %w", err)
	}
	if len(program.Inst) > costLimit {
		return 0, errors.New("the pattern of matches() is too large")
	}
	return len(program.Inst), nil
}

// estimator prices the meters, and so nothing else by size.
type estimator struct{}

func (estimator) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	cost := 1
	switch {
	case function == meterContents:
		cost = contentsCost(args[0], costLimit)
	case function == meterText:
		weight, _ := args[1].(types.Int)
		cost = textLength(args[0]) * int(weight) / bytesPerUnit
	case function == meterKeys:
		if m, ok := args[0].(traits.Mapper); ok {
			cost = length(m)
		}
	case strings.HasPrefix(function, "get") && len(args) == 2:
		cost = timeZoneCost
	}
	return new(uint64(max(cost, 0)))
}

// contentsCost stops counting once it is over budget, so that measuring is cheap too.
func contentsCost(value ref.Val, budget int) int {
	container, ok := value.(interface {
		traits.Iterable
		traits.Sizer
	})
	if !ok {
		return textLength(value) / bytesPerUnit
	}
	cost := length(container)
	if cost > budget {
		return cost
	}
	for it := container.Iterator(); cost <= budget && it.HasNext() == types.True; {
		item := it.Next()
		cost += contentsCost(item, budget-cost)
		if m, ok := value.(traits.Mapper); ok {
			cost += contentsCost(m.Get(item), budget-cost)
		}
	}
	return cost
}

func length(container traits.Sizer) int {
	size, _ := container.Size().(types.Int)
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
