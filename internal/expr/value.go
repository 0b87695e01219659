package expr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
)

var (
	transformEnvironment = sync.OnceValues(func() (*cel.Env, error) {
		return newEnvironment(slices.Concat(eventVariables, []cel.EnvOption{cel.Variable("id", cel.StringType), cel.Variable("createdAt", cel.TimestampType)})...)
	})
	mappingEnvironment = sync.OnceValues(func() (*cel.Env, error) {
		return newEnvironment(cel.Variable("message", cel.DynType), cel.Variable("headers", cel.MapType(cel.StringType, cel.StringType)))
	})
)

// Value is a compiled expression that may give anything. It is safe for concurrent use.
type Value struct {
	program
	// positions has the line and column of each node, in less room than the checked tree takes.
	positions map[int64][2]int32
}

// Transform prepares an expression over an Event. Its error is one line that gives the position of the mistake, or names a limit.
func (c *Compiler) Transform(source string) (*Value, error) {
	return c.value(transformEnvironment, source)
}

// CompileMapping is Transform for an expression over a Message.
func CompileMapping(source string) (*Value, error) {
	return NewCompiler(context.Background()).value(mappingEnvironment, source)
}

func (c *Compiler) value(environment func() (*cel.Env, error), source string) (*Value, error) {
	p, tree, err := c.compile(environment, source)
	if err != nil {
		return nil, err
	}
	v, info := &Value{program: p, positions: map[int64][2]int32{}}, tree.NativeRep().SourceInfo()
	for id := range info.OffsetRanges() {
		at := info.GetStartLocation(id)
		v.positions[id] = [2]int32{int32(at.Line()), int32(at.Column())}
	}
	return v, nil
}

// Variables is an *Event or a *Message.
type Variables interface{ activation() interpreter.Activation }

// Result is what an expression gave.
type Result struct {
	value ref.Val
	// Cost is the work done, in the units of the cost limit.
	Cost int
}

// Evaluate returns an error that gives its position, and holds nothing from the variables.
func (v *Value) Evaluate(variables Variables) (Result, error) {
	out, cost, err := v.run(variables)
	if err == nil {
		return Result{unwrapped(out), cost}, nil
	}
	at := [2]int32{1, 0}
	if failure, ok := errors.AsType[*types.Err](err); ok {
		if known, ok := v.positions[failure.NodeID()]; ok {
			at = known
		}
	}
	return Result{Cost: cost}, fmt.Errorf("line %d, column %d: %w", at[0], at[1]+1, v.redact(err))
}

// unwrapped takes an optional without a value for null.
func unwrapped(value ref.Val) ref.Val {
	optional, ok := value.(*types.Optional)
	switch {
	case !ok:
		return value
	case optional.HasValue():
		return unwrapped(optional.GetValue())
	default:
		return types.NullValue
	}
}

// Message is what a source's mapping reads. It is not safe for concurrent use.
type Message struct {
	body    event
	headers map[string]string
}

// NewMessage decodes the body when an expression first reads it.
func NewMessage(body []byte, headers map[string]string) *Message {
	return &Message{body: event{raw: body, keepsSpelling: true}, headers: headers}
}

func (m *Message) activation() interpreter.Activation { return (*messageVariables)(m) }

type messageVariables Message

func (*messageVariables) Parent() interpreter.Activation { return nil }

func (m *messageVariables) ResolveName(name string) (any, bool) {
	switch name {
	case "message":
		return m.body.decodedPayload(), true
	case "headers":
		return m.headers, true
	}
	return nil, false
}
