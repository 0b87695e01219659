package expr

import (
	"fmt"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// CEL charges for a call after it has run, and charges 1 when its arguments' types were not known at
// compile time, as a payload's never are. So each argument is passed through a meter: a function that
// returns its argument and is charged for what the call is about to do. No user can write these names.
const (
	meterContents  = "@contents"  // everything in the value
	meterOperand   = "@operand"   // the same, times a weight, for a value whose numbers must be plain
	meterText      = "@text"      // the bytes of a string, times a weight
	meterSpelling  = "@spelling"  // the same, for the argument of string()
	meterKeys      = "@keys"      // the keys of a map, which a loop copies and sorts before it starts
	meterExtension = "@extension" // a call of an extension, whose work depends on all of its arguments
	meterOptional  = "@optional"  // nothing, for a value that must be an optional
)

func meterFunctions() []cel.EnvOption {
	options := []cel.EnvOption{cel.Function(meterExtension,
		cel.Overload(meterExtension+"_meter", []*cel.Type{cel.DynType, cel.StringType, cel.DynType}, cel.DynType),
		cel.SingletonFunctionBinding(func(args ...ref.Val) ref.Val { return args[0] }))}
	for name, pass := range map[string]func(ref.Val) ref.Val{
		meterContents: unchanged, meterOperand: plainNumbers, meterText: unchanged,
		meterSpelling: spellDouble, meterKeys: inKeyOrder, meterOptional: onlyOptional,
	} {
		options = append(options, cel.Function(name, cel.Overload(name+"_meter", []*cel.Type{cel.DynType, cel.IntType}, cel.DynType),
			cel.SingletonBinaryBinding(func(value, _ ref.Val) ref.Val { return pass(value) })))
	}
	return options
}

func unchanged(value ref.Val) ref.Val { return value }

// onlyOptional fails before [?x] does, whose own error spells out x however large that is.
func onlyOptional(value ref.Val) ref.Val {
	if _, ok := value.(*types.Optional); !ok {
		return types.NoSuchOverloadErr()
	}
	return value
}

// treeEditor makes new nodes for a tree.
type treeEditor struct {
	ast.ExprFactory
	lastID int64
}

func newTreeEditor(tree *ast.AST) *treeEditor {
	return &treeEditor{ExprFactory: ast.NewExprFactory(), lastID: ast.MaxID(tree)}
}

func (t *treeEditor) nextID() int64 {
	t.lastID++
	return t.lastID
}

// nodesOf lists an expression's nodes, each after its children.
func nodesOf(root ast.Expr) (nodes []ast.Expr) {
	ast.PostOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) { nodes = append(nodes, e) }))
	return nodes
}

type meterWriter struct {
	*treeEditor
	compiler *Compiler
	tree     *ast.AST
}

// addMeters edits a tree that is already checked, since the checker's work grows with the square of the calls.
func (c *Compiler) addMeters(tree *ast.AST) error {
	w := &meterWriter{treeEditor: newTreeEditor(tree), compiler: c, tree: tree}
	for _, e := range nodesOf(tree.Expr()) {
		switch e.Kind() {
		case ast.CallKind:
			if err := w.meterCall(e); err != nil {
				return err
			}
		case ast.ComprehensionKind:
			loop := e.AsComprehension()
			e.SetKindCase(w.NewComprehension(e.ID(), w.wrap(meterKeys, loop.IterRange(), 1), loop.IterVar(),
				loop.AccuVar(), loop.AccuInit(), loop.LoopCondition(), loop.LoopStep(), loop.Result()))
		case ast.ListKind:
			w.meterList(e)
		case ast.MapKind:
			w.meterMap(e)
		case ast.StructKind:
			w.meterMessage(e)
		}
	}
	return nil
}

func (w *meterWriter) meterList(e ast.Expr) {
	items, optional := slices.Clone(e.AsList().Elements()), e.AsList().OptionalIndices()
	for _, i := range optional {
		items[i] = w.wrap(meterOptional, items[i], 0)
	}
	e.SetKindCase(w.NewList(e.ID(), items, optional))
}

func (w *meterWriter) meterMap(e ast.Expr) {
	entries := slices.Clone(e.AsMap().Entries())
	for i, old := range entries {
		entry := old.AsMapEntry()
		value := entry.Value()
		if entry.IsOptional() {
			value = w.wrap(meterOptional, value, 0)
		}
		entries[i] = w.NewMapEntry(old.ID(), w.meter(meterOperand, entry.Key()), value, entry.IsOptional())
	}
	e.SetKindCase(w.NewMap(e.ID(), entries))
}

// meterMessage covers the likes of google.protobuf.ListValue{values: x}, which copies all of x.
func (w *meterWriter) meterMessage(e ast.Expr) {
	fields := slices.Clone(e.AsStruct().Fields())
	for i, old := range fields {
		field := old.AsStructField()
		fields[i] = w.NewStructField(old.ID(), field.Name(), w.meter(meterOperand, field.Value()), field.IsOptional())
	}
	e.SetKindCase(w.NewStruct(e.ID(), e.AsStruct().TypeName(), fields))
}

func (w *meterWriter) meterCall(e ast.Expr) error {
	call := e.AsCall()
	name, args, member := call.FunctionName(), slices.Clone(call.Args()), call.IsMemberFunction()
	if member {
		args = slices.Insert(args, 0, call.Target())
	}
	if prices[name] != nil {
		w.meterExtensionCall(e, name, member, args)
		return nil
	}
	switch name {
	case operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.Conditional, operators.NotStrictlyFalse:
		return nil
	case overloads.Matches:
		size, err := w.compiler.patternSize(args[1])
		if err != nil {
			return errorAt(w.tree.SourceInfo().GetStartLocation(args[1].ID()), err)
		}
		args[0] = w.wrap(meterText, args[0], size*regexWeight)
	case overloads.TypeConvertString:
		args[0] = w.wrap(meterSpelling, args[0], 1)
		w.forgetOverload(e)
	default:
		for i, arg := range args {
			args[i] = w.meter(meterOf(name, i), arg)
		}
	}
	if arithmetic[name] != nil {
		name = mixedPrefix + name
		w.forgetOverload(e)
	}
	e.SetKindCase(w.call(e.ID(), name, member, args))
	return nil
}

// meterOf picks the meter for an argument of a function that is not an extension.
func meterOf(function string, argument int) string {
	switch function {
	case operators.Equals, operators.NotEquals, operators.In,
		operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		return meterOperand
	case operators.Index, operators.OptIndex:
		if argument == 1 {
			return meterOperand
		}
	case operators.Add:
		return meterContents
	}
	return meterText
}

// forgetOverload makes a call go by its function's name, and not by the overload that the checker chose.
func (w *meterWriter) forgetOverload(call ast.Expr) { delete(w.tree.ReferenceMap(), call.ID()) }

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
	// These need plain numbers, for which the extension's meter has paid. A sort still returns the published ones.
	switch name {
	case "sort":
		name, metered = sortByKeys, append(metered, w.wrap(meterOperand, references()[0], 0))
	case sortByKeys, "format":
		metered[1] = w.wrap(meterOperand, metered[1], 0)
	case "distinct":
		name = distinctFunction
	}
	// The call keeps the position in the source, for its errors.
	id := w.nextID()
	if at, ok := w.tree.SourceInfo().GetOffsetRange(e.ID()); ok {
		w.tree.SourceInfo().SetOffsetRange(id, at)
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

// meter leaves a constant as it is, and also a loop's accumulator, whose items were charged as they were added.
func (w *meterWriter) meter(meter string, value ast.Expr) ast.Expr {
	if value.Kind() == ast.LiteralKind || value.Kind() == ast.IdentKind && value.AsIdent() == w.AccuIdentName() {
		return value
	}
	return w.wrap(meter, value, 1)
}

func (w *meterWriter) wrap(meter string, value ast.Expr, weight int) ast.Expr {
	return w.NewCall(w.nextID(), meter, value, w.NewLiteral(w.nextID(), types.Int(weight)))
}
