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
	// evaluationCost covers setting an evaluation up. It counts in a Verdict, and not against the limit.
	evaluationCost = 2
)

// CEL charges for a call after it has run, and charges 1 when its arguments' types were not known at
// compile time, as a payload's never are. So each argument is passed through a meter: an identity
// function that is charged for what the call is about to do. No user can write these names.
const (
	meterContents  = "@contents"  // everything in the value
	meterText      = "@text"      // the bytes of a string, times a weight
	meterKeys      = "@keys"      // the keys of a map, which a loop copies and sorts before it starts
	meterExtension = "@extension" // a call of an extension, whose work depends on all of its arguments
)

func unchanged(value ref.Val) ref.Val { return value }

func meterFunction(name string, pass func(ref.Val) ref.Val) cel.EnvOption {
	t := cel.TypeParamType("T")
	return cel.Function(name, cel.Overload(name+"_meter", []*cel.Type{t, cel.IntType}, t,
		cel.BinaryBinding(func(value, _ ref.Val) ref.Val { return pass(value) })))
}

func extensionMeterFunction() cel.EnvOption {
	t := cel.TypeParamType("T")
	return cel.Function(meterExtension, cel.Overload(meterExtension+"_meter", []*cel.Type{t, cel.StringType, cel.ListType(cel.DynType)}, t,
		cel.FunctionBinding(func(args ...ref.Val) ref.Val { return args[0] })))
}

type meterWriter struct {
	ast.ExprFactory
	env    *cel.Env
	source *ast.SourceInfo
	lastID int64
}

// nodesOf lists an expression's nodes, each after its children.
func nodesOf(root ast.Expr) (nodes []ast.Expr) {
	ast.PostOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) { nodes = append(nodes, e) }))
	return nodes
}

func addMeters(env *cel.Env, tree *ast.AST) error {
	w := &meterWriter{ExprFactory: ast.NewExprFactory(), env: env, source: tree.SourceInfo(), lastID: ast.MaxID(tree)}
	for _, e := range nodesOf(tree.Expr()) {
		if e.Kind() == ast.CallKind {
			if err := w.meterCall(e); err != nil {
				return err
			}
		} else if e.Kind() == ast.ComprehensionKind {
			c := e.AsComprehension()
			e.SetKindCase(w.NewComprehension(e.ID(), w.wrap(meterKeys, c.IterRange(), 1), c.IterVar(),
				c.AccuVar(), c.AccuInit(), c.LoopCondition(), c.LoopStep(), c.Result()))
		}
	}
	return nil
}

func (w *meterWriter) meterCall(e ast.Expr) error {
	call := e.AsCall()
	name, args, member := call.FunctionName(), slices.Clone(call.Args()), call.IsMemberFunction()
	// The parser takes the "lists" of lists.range() for a receiver.
	if member && call.Target().Kind() == ast.IdentKind && w.env.HasFunction(call.Target().AsIdent()+"."+name) {
		name, member = call.Target().AsIdent()+"."+name, false
	} else if member {
		args = slices.Insert(args, 0, call.Target())
	}
	switch {
	case prices[name] != nil && len(args) > 0:
		w.meterExtensionCall(e, name, member, args)
		return nil
	case name == operators.LogicalAnd, name == operators.LogicalOr, name == operators.LogicalNot,
		name == operators.Conditional, name == operators.NotStrictlyFalse:
		return nil
	case name == overloads.Matches && len(args) == 2:
		size, err := regexSize(args[1])
		if err != nil {
			return errorAt(w.source.GetStartLocation(args[1].ID()), err)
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
	e.SetKindCase(w.call(e.ID(), name, member, args))
	return nil
}

func (w *meterWriter) call(id int64, name string, member bool, args []ast.Expr) ast.Expr {
	if member {
		return w.NewMemberCall(id, name, args[0], args[1:]...)
	}
	return w.NewCall(id, name, args...)
}

// meterExtensionCall binds each argument to a variable, so that the meter and the call both see it and it is
// evaluated once. A binding is a loop over nothing, whose accumulator is the variable. Constants need none.
func (w *meterWriter) meterExtensionCall(e ast.Expr, name string, member bool, args []ast.Expr) {
	variable := func(i int) string { return fmt.Sprintf("@argument%d_%d", e.ID(), i) }
	references := func() []ast.Expr {
		all := make([]ast.Expr, len(args))
		for i, arg := range args {
			if arg.Kind() == ast.LiteralKind {
				all[i] = w.NewLiteral(w.nextID(), arg.AsLiteral())
			} else {
				all[i] = w.NewIdent(w.nextID(), variable(i))
			}
		}
		return all
	}
	metered := references()
	metered[0] = w.NewCall(w.nextID(), meterExtension, metered[0],
		w.NewLiteral(w.nextID(), types.String(name)), w.NewList(w.nextID(), references(), nil))
	// The call keeps the position in the source, for the checker's errors.
	id := w.nextID()
	if at, ok := w.source.GetOffsetRange(e.ID()); ok {
		w.source.SetOffsetRange(id, at)
	}
	result := w.call(id, name, member, metered)
	for i, arg := range slices.Backward(args) {
		if arg.Kind() != ast.LiteralKind {
			result = w.NewComprehension(w.nextID(), w.NewList(w.nextID(), nil, nil), "@unused", variable(i), arg,
				w.NewLiteral(w.nextID(), types.False), w.NewIdent(w.nextID(), variable(i)), result)
		}
	}
	e.SetKindCase(result)
}

func (w *meterWriter) nextID() int64 {
	w.lastID++
	return w.lastID
}

func (w *meterWriter) wrap(meter string, value ast.Expr, weight int) ast.Expr {
	return w.NewCall(w.nextID(), meter, value, w.NewLiteral(w.nextID(), types.Int(weight)))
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
	case function == meterExtension:
		name, _ := args[1].(types.String)
		if list, ok := args[2].(traits.Lister); ok {
			cost = extensionCost(string(name), list)
		}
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
	if optional, ok := value.(*types.Optional); ok && optional.HasValue() {
		return contentsCost(optional.GetValue(), budget)
	}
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
