// Package expr evaluates metered CEL: an endpoint's filter and transform, an event type's tags, and a source's mapping.
package expr

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
)

// ErrCostLimit is the error of an evaluation that was cut off.
var ErrCostLimit = errors.New("cost limit exceeded")

var eventVariables = []cel.EnvOption{cel.Variable("payload", cel.DynType), cel.Variable("field", cel.StringType), cel.Variable("tenant", cel.StringType)}

var filterEnvironment = sync.OnceValues(func() (*cel.Env, error) { return newEnvironment(eventVariables...) })

func newEnvironment(variables ...cel.EnvOption) (*cel.Env, error) {
	return cel.NewEnv(slices.Concat(extensions(), meterFunctions(), numberFunctions(), variables, []cel.EnvOption{
		cel.CrossTypeNumericComparisons(true),
		cel.DefaultUTCTimeZone(true),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	})...)
}

// program is a compiled expression of any result.
type program struct {
	source   string
	badZones map[string]string
	compiled cel.Program
}

// compile also returns the checked tree, which is too large to keep with each endpoint.
func (c *Compiler) compile(environment func() (*cel.Env, error), source string) (program, *cel.Ast, error) {
	env, err := environment()
	if err != nil {
		return program{}, nil, err
	}
	parsed, err := c.parse(env, source)
	if err != nil {
		return program{}, nil, err
	}
	if err := cmp.Or(c.pause(), c.prepareCheck(env.Functions(), parsed.NativeRep())); err != nil {
		return program{}, nil, err
	}
	zones := badZones(parsed.NativeRep())
	checked, issues := env.Check(parsed)
	if len(issues.Errors()) > 0 {
		return program{}, nil, firstIssue(issues)
	}
	if err := c.pause(); err != nil {
		return program{}, nil, err
	}
	if err := c.addMeters(checked.NativeRep()); err != nil {
		return program{}, nil, err
	}
	compiled, err := env.Program(checked, cel.CostTracking(estimator{}), cel.CostLimit(costLimit), cel.OptimizeRegex(compilePatterns))
	return program{source: source, badZones: zones, compiled: compiled}, checked, err
}

func (c *Compiler) parse(env *cel.Env, source string) (*cel.Ast, error) {
	if utf8.RuneCountInString(source) > maxSourceChars {
		return nil, fmt.Errorf("is longer than %d characters", maxSourceChars)
	}
	if err := cmp.Or(c.ctx.Err(), c.charge(forText, parsePrice(source))); err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(source)
	if len(issues.Errors()) > 0 {
		return nil, firstIssue(issues)
	}
	return parsed, nil
}

// firstIssue does not call Err, which would quote the source once for each mistake.
func firstIssue(issues *cel.Issues) error {
	first := slices.MinFunc(issues.Errors(), func(a, b *cel.Error) int {
		return cmp.Or(cmp.Compare(a.Location.Line(), b.Location.Line()), cmp.Compare(a.Location.Column(), b.Location.Column()))
	})
	message := strings.Join(strings.Fields(strings.TrimSuffix(first.Message, " (in container '')")), " ")
	return errorAt(first.Location, errors.New(message))
}

// errorAt takes the start of the expression for a location that is not known.
func errorAt(location common.Location, err error) error {
	return fmt.Errorf("line %d, column %d: %w", max(location.Line(), 1), max(location.Column(), 0)+1, err)
}

// run returns CEL's own error, which may quote the payload.
func (p *program) run(variables Variables) (out ref.Val, cost int, err error) {
	out, details, err := p.compiled.Eval(variables.activation())
	if actual := details.ActualCost(); actual != nil {
		return out, evaluationCost + int(min(*actual, costLimit)), err
	}
	return out, costLimit, err
}

// redact keeps only the kind of an evaluation error, because CEL quotes the values involved.
func (p *program) redact(err error) error {
	if cancelled, ok := errors.AsType[interpreter.EvalCancelledError](err); ok && cancelled.Cause == interpreter.CostLimitExceeded {
		return ErrCostLimit
	}
	text := err.Error()
	// A key that the expression does not spell out was computed from the payload.
	if key, ok := strings.CutPrefix(text, "no such key: "); ok && strings.Contains(p.source, key) {
		return fmt.Errorf("no such key: %s", key)
	}
	if strings.HasPrefix(text, "no such overload") {
		return errors.New("no such overload: a value has the wrong type for its operator or function")
	}
	if err := p.zoneError(text); err != nil {
		return err
	}
	if strings.HasPrefix(text, "optional.none() dereference") {
		return errors.New("an optional has no value; use orValue() or hasValue()")
	}
	for _, kind := range []string{
		"index out of range", "invalid substring range", "illegal base64 data", "cannot slice",
		"no such key", "index out of bounds", "division by zero", "modulus by zero", "integer overflow",
		"unsigned integer overflow", "type conversion error", "invalid RFC 3339 timestamp", notJSON,
	} {
		if strings.HasPrefix(text, kind) {
			return errors.New(kind)
		}
	}
	return errors.New("a value is not valid for its operator or function")
}
