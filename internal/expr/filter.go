package expr

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// Filter is a compiled expression that is true or false. It is safe for concurrent use.
type Filter struct{ program }

// Compile checks and prepares expr. Its error is one line that gives the position of the mistake, or names a limit.
func Compile(expr string) (*Filter, error) { return NewCompiler(context.Background()).Filter(expr) }

// Filter is Compile within the compiler's limit.
func (c *Compiler) Filter(source string) (*Filter, error) {
	filter, _, err := c.filter(source)
	return filter, err
}

func (c *Compiler) filter(source string) (*Filter, *cel.Ast, error) {
	p, tree, err := c.compile(filterEnvironment, source)
	if err != nil {
		return nil, nil, err
	}
	if out := tree.OutputType(); !out.IsExactType(cel.BoolType) && !out.IsExactType(cel.DynType) {
		return nil, nil, errorAt(common.NoLocation, fmt.Errorf("the result must be true or false, not of type %s", out))
	}
	// Arithmetic on a payload's value has the type dyn.
	if root := tree.NativeRep().Expr().AsCall().FunctionName(); arithmetic[strings.TrimPrefix(root, mixedPrefix)] != nil {
		return nil, nil, errorAt(common.NoLocation, errors.New("the result must be true or false, not the result of arithmetic"))
	}
	return &Filter{p}, tree, nil
}

// Verdict is the outcome of one evaluation.
type Verdict struct {
	Match bool
	// Err holds nothing from the payload, so it can be shown to people who may not read payloads.
	Err error
	// Cost is the work done, in the units of the cost limit.
	Cost int
}

// Evaluate judges an event.
func (f *Filter) Evaluate(e *Event) Verdict { return f.verdict(f.run(e)) }

func (f *Filter) verdict(out ref.Val, cost int, err error) Verdict {
	verdict := Verdict{Cost: cost}
	if err != nil {
		verdict.Err = f.redact(err)
	} else if matched, ok := out.(types.Bool); ok {
		verdict.Match = bool(matched)
	} else {
		verdict.Err = fmt.Errorf("the result must be true or false, not of type %s", out.Type().TypeName())
	}
	return verdict
}

// Match is Evaluate for an event that no other filter judges.
func (f *Filter) Match(field, tenant string, payload []byte) (bool, error) {
	verdict := f.Evaluate(NewEvent(field, tenant, payload))
	return verdict.Match, verdict.Err
}

// Try compiles a filter and judges one event with it. Its error gives the position, whichever step fails.
func Try(ctx context.Context, filter string, e *Event) (bool, error) {
	f, tree, err := NewCompiler(ctx).filter(filter)
	if err != nil {
		return false, err
	}
	out, cost, err := f.run(e)
	verdict := f.verdict(out, cost, err)
	if verdict.Err == nil {
		return verdict.Match, nil
	}
	var location common.Location = common.NoLocation
	if failure, ok := errors.AsType[*types.Err](err); ok {
		location = tree.NativeRep().SourceInfo().GetStartLocation(failure.NodeID())
	}
	return false, errorAt(location, verdict.Err)
}
