// Package expr evaluates an endpoint's CEL filter over an event's payload, field and tenant.
package expr

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/interpreter"
)

// ErrCostLimit is Match's error for an evaluation that was cut off.
var ErrCostLimit = errors.New("cost limit exceeded")

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(append(extensions(),
		cel.Variable("payload", cel.DynType),
		cel.Variable("field", cel.StringType),
		cel.Variable("tenant", cel.StringType),
		cel.CrossTypeNumericComparisons(true),
		cel.DefaultUTCTimeZone(true),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		meterFunction(meterContents),
		meterFunction(meterText),
		meterFunction(meterKeys),
		extensionMeterFunction(),
	)...)
})

// Filter is a compiled expression. It is safe for concurrent use.
type Filter struct {
	source   string
	badZones map[string]string
	program  cel.Program
}

// Compile checks and prepares expr. Its error is one line that gives the position of the mistake.
func Compile(expr string) (*Filter, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(expr)
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	zones := badZones(parsed.NativeRep())
	if err := addMeters(env, parsed.NativeRep()); err != nil {
		return nil, err
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	if out := checked.OutputType(); !out.IsExactType(cel.BoolType) && !out.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("the result must be true or false, not of type %s", out)
	}
	program, err := env.Program(checked,
		cel.CostTracking(estimator{}),
		cel.CostLimit(costLimit),
		cel.OptimizeRegex(interpreter.MatchesRegexOptimization),
	)
	if err != nil {
		return nil, err
	}
	return &Filter{source: expr, badZones: zones, program: program}, nil
}

func firstIssue(issues *cel.Issues) error {
	first := issues.Errors()[0]
	message := strings.Join(strings.Fields(strings.TrimSuffix(first.Message, " (in container '')")), " ")
	return fmt.Errorf("line %d, column %d: %s", max(first.Location.Line(), 1), max(first.Location.Column(), 0)+1, message)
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
func (f *Filter) Evaluate(e *Event) Verdict {
	out, details, err := f.program.Eval(&e.variables)
	verdict := Verdict{Cost: costLimit}
	if cost := details.ActualCost(); cost != nil {
		verdict.Cost = evaluationCost + int(min(*cost, costLimit))
	}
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

// redact keeps only the kind of an evaluation error, because CEL quotes the values involved.
func (f *Filter) redact(err error) error {
	if cancelled, ok := errors.AsType[interpreter.EvalCancelledError](err); ok && cancelled.Cause == interpreter.CostLimitExceeded {
		return ErrCostLimit
	}
	text := err.Error()
	// A key that the expression does not spell out was computed from the payload.
	if key, ok := strings.CutPrefix(text, "no such key: "); ok && strings.Contains(f.source, key) {
		return fmt.Errorf("no such key: %s", key)
	}
	if strings.HasPrefix(text, "no such overload") {
		return errors.New("no such overload: a value has the wrong type for its operator or function")
	}
	if err := f.zoneError(text); err != nil {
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
