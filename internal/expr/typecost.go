package expr

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/decls"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
)

// The prices of type checking.
const (
	// nodePrice covers checking, metering and planning one node, and the memory that the program keeps for it.
	nodePrice = 3
	// loopPrice and argumentPrice cover the memory of a loop, and of the one that binds each argument of an extension.
	loopPrice, argumentPrice = 40, 80
	// literalCallPrice is for duration() and timestamp(), whose constant argument is tried in a program of its own.
	literalCallPrice = 50
	// copiesPerUnit is how many type variables the checker copies for a unit. It copies all of them for each
	// overload that it tries, and for each item of a list or a map.
	copiesPerUnit = 24
)

// shape is an upper bound of the type that the checker will give a node. The checker spells a type out at
// each of its levels whenever it looks at it, so its work grows with size times depth.
type shape struct {
	// depth counts the levels of lists, maps and optionals, and size the types at all levels.
	depth, size int
	// open is true if the type may hold a type variable.
	open bool
}

var flat = shape{size: 1}

// within returns the shape at another depth. No type has more than two parameters, so its depth bounds its size.
func (s shape) within(depth int) shape {
	s.depth = max(depth, 0)
	s.size = min(s.size, 2<<min(s.depth, 30)-1)
	return s
}

// unify bounds the most specific type that all of the shapes can be given.
func unify(shapes ...shape) (all shape) {
	for _, s := range shapes {
		all = shape{max(all.depth, s.depth), all.size + s.size, all.open || s.open}
	}
	return all.within(all.depth)
}

// containerOf bounds a list, a map or an optional of those parameters.
func containerOf(parameters ...shape) shape {
	container := shape{size: 1}
	for _, p := range parameters {
		container = shape{max(container.depth, p.depth+1), container.size + p.size, container.open || p.open}
	}
	return container
}

// checkPricer walks a parsed expression as the checker will, and charges for the checker's work.
type checkPricer struct {
	*treeEditor
	compiler  *Compiler
	functions map[string]*decls.FunctionDecl
	// scope has the variables of the enclosing loops, the innermost last.
	scope []scopedVariable
	// attempts counts the times that the checker copies its typeVariables.
	attempts, typeVariables int
	err                     error
}

type scopedVariable struct {
	name  string
	shape shape
}

// prepareCheck charges for checking a tree. It also gives the type dyn to each loop variable whose type is open:
// the checker could bind that type later, to one that grows past any estimate.
func (c *Compiler) prepareCheck(functions map[string]*decls.FunctionDecl, tree *ast.AST) error {
	p := &checkPricer{treeEditor: newTreeEditor(tree), compiler: c, functions: functions}
	p.visit(tree.Expr())
	p.charge(forOperators, p.attempts+p.attempts*p.typeVariables/copiesPerUnit)
	return p.err
}

func (p *checkPricer) charge(kind expense, units int) {
	if p.err == nil {
		p.err = p.compiler.charge(kind, units)
	}
}

func (p *checkPricer) visit(e ast.Expr) shape {
	p.charge(forOperators, nodePrice)
	s := flat
	if p.err != nil {
		return s
	}
	switch e.Kind() {
	case ast.IdentKind:
		s = p.variable(e.AsIdent())
	case ast.SelectKind:
		if operand := p.visit(e.AsSelect().Operand()); !e.AsSelect().IsTestOnly() {
			s = operand.within(operand.depth - 1)
		}
	case ast.CallKind:
		s = p.call(e.AsCall())
	case ast.ListKind:
		s = containerOf(p.items(e.AsList().Elements()))
	case ast.MapKind:
		var keys, values []ast.Expr
		for _, entry := range e.AsMap().Entries() {
			keys, values = append(keys, entry.AsMapEntry().Key()), append(values, entry.AsMapEntry().Value())
		}
		s = containerOf(p.items(keys), p.items(values))
	case ast.StructKind:
		for _, field := range e.AsStruct().Fields() {
			p.visit(field.AsStructField().Value())
			p.attempts++
		}
		s = containerOf(flat, flat)
	case ast.ComprehensionKind:
		s = p.loop(e)
	}
	p.charge(forNesting, s.size*s.depth/4)
	return s
}

func (p *checkPricer) variable(name string) shape {
	for _, v := range slices.Backward(p.scope) {
		if v.name == name {
			return v.shape
		}
	}
	return flat
}

func (p *checkPricer) visitAll(nodes []ast.Expr) []shape {
	shapes := make([]shape, len(nodes))
	for i, e := range nodes {
		shapes[i] = p.visit(e)
	}
	return shapes
}

// items returns the type that the items of a list have in common, or a map's keys, or its values.
func (p *checkPricer) items(nodes []ast.Expr) shape {
	if len(nodes) == 0 {
		p.typeVariables++
		return shape{size: 1, open: true}
	}
	p.attempts += len(nodes) - 1
	return unify(p.visitAll(nodes)...)
}

func (p *checkPricer) call(call ast.CallExpr) shape {
	name, args := strings.TrimPrefix(call.FunctionName(), "."), call.Args()
	if call.IsMemberFunction() {
		// The parser takes the "lists" of lists.range() for a receiver.
		if qualified := strings.TrimPrefix(call.Target().AsIdent(), ".") + "." + name; p.functions[qualified] != nil {
			name = qualified
		} else {
			args = append([]ast.Expr{call.Target()}, args...)
		}
	}
	switch {
	case name == overloads.TypeConvertDuration, name == overloads.TypeConvertTimestamp:
		p.charge(forOperators, literalCallPrice)
	case takesTimeZone(name, len(args)):
		p.charge(forOperators, timeZoneCost)
	case prices[name] != nil:
		for _, arg := range args {
			if arg.Kind() != ast.LiteralKind {
				p.charge(forOperators, argumentPrice)
			}
		}
	}
	given := unify(append(p.visitAll(args), flat)...)
	candidates := p.functions[name].OverloadDecls()
	p.attempts += max(len(candidates), len(args))
	if name == operators.Add && given.depth == 0 && !given.open {
		// The overload for lists is the only generic one, and binds nothing here.
		return flat
	}
	results := []shape{flat}
	for _, overload := range candidates {
		if len(overload.TypeParams()) > 0 {
			p.typeVariables++
		}
		results = append(results, resultShape(overload, given))
	}
	return unify(results...)
}

func hasParameters(t *types.Type) bool { return len(t.Parameters()) > 0 }

func isGeneric(t *types.Type) bool {
	return t.Kind() == types.TypeParamKind || slices.ContainsFunc(t.Parameters(), isGeneric)
}

// resultShape bounds what an overload gives for arguments of a shape.
func resultShape(overload *decls.OverloadDecl, arguments shape) shape {
	result := overload.ResultType()
	arguments.open = true
	switch {
	case !isGeneric(result) && hasParameters(result):
		return containerOf(flat)
	case !isGeneric(result):
		return flat
	case hasParameters(result) && !slices.ContainsFunc(overload.ArgTypes(), hasParameters):
		return containerOf(arguments)
	default:
		return arguments
	}
}

func (p *checkPricer) asDyn(e ast.Expr) ast.Expr {
	p.attempts++
	p.typeVariables++
	return p.NewCall(p.nextID(), overloads.TypeConvertDyn, e)
}

func (p *checkPricer) loop(e ast.Expr) shape {
	p.charge(forOperators, loopPrice)
	c := e.AsComprehension()
	over, init := c.IterRange(), c.AccuInit()
	item, accumulator := p.visit(over), p.visit(init)
	if item.open {
		over, item.open = p.asDyn(over), false
	}
	// optMap() and sortBy() bind a variable as the accumulator of a loop over nothing. No user can read any other accumulator.
	binds := c.AccuVar() != p.AccuIdentName()
	if binds && accumulator.open {
		init, accumulator.open = p.asDyn(init), false
	}
	e.SetKindCase(p.NewComprehension(e.ID(), over, c.IterVar(), c.AccuVar(), init, c.LoopCondition(), c.LoopStep(), c.Result()))

	outer := len(p.scope)
	p.scope = append(p.scope, scopedVariable{c.AccuVar(), accumulator}, scopedVariable{c.IterVar(), item.within(item.depth - 1)})
	p.attempts += 2
	p.visit(c.LoopCondition())
	step := p.visit(c.LoopStep())
	p.scope = p.scope[:outer+1]
	if !binds {
		p.scope[outer].shape = step
	}
	result := p.visit(c.Result())
	p.scope = p.scope[:outer]
	return result
}
