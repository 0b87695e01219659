package payloadschema

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A step is about one subschema applied to one value. The limit counts work rather than time, so that a busy
// machine never changes a verdict, and it grows with the payload, which its publisher has paid for.
const (
	baseSteps    = 50_000
	stepsPerByte = 10
	// bytesPerStep is for a pass over text, and for each instruction of a pattern.
	bytesPerStep = 64
	// stepsPerYield lets other requests run during a long check.
	stepsPerYield = 1 << 14
	// maxDepth bounds the stack.
	maxDepth = 2000
	// maxViolations is how many a check reports.
	maxViolations = 5
)

// ErrTooCostly is the error of a check that was cut off.
var ErrTooCostly = errors.New("is too costly to check against the schema")

// Check returns up to five ways in which a value from jsonvalue.Decode, of size bytes, does not fit. Each begins
// with its path from name, such as "payload.lines[0].sku: is required". They hold the value's keys, and none of its values.
func (s *Schema) Check(name string, value any, size int) ([]string, error) {
	steps := baseSteps + stepsPerByte*size
	c := checker{schema: s, steps: steps, limit: 1}
	c.check(s.root, value, nil)
	if c.steps < 0 {
		return nil, ErrTooCostly
	} else if c.failures == 0 {
		return nil, nil
	}
	// Only a value that does not fit pays for paths and words.
	c = checker{schema: s, steps: steps, limit: maxViolations, explains: true, name: name}
	c.check(s.root, value, nil)
	if len(c.violations) == 0 {
		return []string{name + ": does not fit the schema"}, nil
	}
	return c.violations, nil
}

// checker is one walk over a value.
type checker struct {
	schema *Schema
	// steps is what is left. It is negative once the walk has been cut off.
	steps, depth int
	// The walk stops when failures reaches limit.
	failures, limit int
	// unsure says that a pattern that cannot be compiled might have failed the value. Failures never rest on one.
	unsure bool

	explains   bool
	name       string
	path       []part
	violations []string
}

// part is a key of an object, or else the index of an item.
type part struct {
	key   string
	index int
}

func keyPart(key string) part { return part{key: key, index: -1} }

// evaluated collects the parts of a value that subschemas have applied to, for unevaluatedProperties and
// unevaluatedItems. It is nil where no schema asks.
type evaluated map[part]struct{}

func (e evaluated) add(p part) {
	if e != nil {
		e[p] = struct{}{}
	}
}

func (c *checker) merge(into, from evaluated) {
	if into != nil && c.spend(len(from)) {
		for p := range from {
			into.add(p)
		}
	}
}

func (c *checker) stopped() bool { return c.failures >= c.limit || c.steps < 0 }

// spend reports whether the work may be done.
func (c *checker) spend(steps int) bool {
	before := c.steps
	if c.steps -= steps; before/stepsPerYield != c.steps/stepsPerYield {
		runtime.Gosched()
	}
	return c.steps >= 0
}

func (c *checker) fail(message func() string) {
	if c.stopped() {
		return
	}
	c.failures++
	if c.explains {
		c.violations = append(c.violations, c.location()+": "+message())
	}
}

// check applies s to a value.
func (c *checker) check(s *jsonschema.Schema, value any, seen evaluated) {
	if c.depth >= maxDepth {
		c.steps = -1
	}
	switch {
	case s == nil || c.stopped() || !c.spend(1):
		return
	case s.Bool != nil:
		if !*s.Bool {
			c.fail(func() string { return "is not allowed" })
		}
		return
	case s.Types != nil && *s.Types&typesOf(value) == 0:
		c.fail(func() string {
			return fmt.Sprintf("must be %s, not %s", describeTypes(*s.Types), describeTypes(typesOf(value)&^integerType))
		})
		return
	}
	c.depth++
	c.checkConstants(s, value)
	switch v := value.(type) {
	case map[string]any:
		c.checkObject(s, value, v, seen)
	case []any:
		c.checkArray(s, value, v, seen)
	case string:
		c.checkString(s, value, v)
		c.checkInPlace(s, value, nil)
	case int64, uint64, float64:
		c.checkNumber(s, value)
		c.checkInPlace(s, value, nil)
	default:
		c.checkInPlace(s, value, nil)
	}
	c.depth--
}

// checkPart applies s to a part of the current value.
func (c *checker) checkPart(s *jsonschema.Schema, at part, value any) {
	if !c.explains {
		c.check(s, value, nil)
		return
	}
	c.path = append(c.path, at)
	c.check(s, value, nil)
	c.path = c.path[:len(c.path)-1]
}

// verdict says whether a value fits a subschema.
type verdict int

const (
	no verdict = iota
	// maybe depends on a pattern that cannot be compiled. It must not fail the value, even under "not" or "oneOf".
	maybe
	yes
)

// try applies s without failing the walk. A maybe leaves the walk unsure.
func (c *checker) try(s *jsonschema.Schema, value any, seen evaluated) verdict {
	var own evaluated
	if seen != nil {
		own = evaluated{}
	}
	failures, limit, explains, unsure := c.failures, c.limit, c.explains, c.unsure
	c.limit, c.explains, c.unsure = failures+1, false, false
	c.check(s, value, own)
	result := yes
	if c.stopped() {
		result = no
	} else if c.unsure {
		result = maybe
	}
	c.failures, c.limit, c.explains, c.unsure = failures, limit, explains, unsure || result == maybe
	if result != no {
		c.merge(seen, own)
	}
	return result
}

// tally counts the values or the alternatives that surely fit, and those that may, which include them.
type tally struct{ surely, possibly int }

func (t *tally) add(v verdict) {
	if v == yes {
		t.surely++
	}
	if v != no {
		t.possibly++
	}
}

func (c *checker) checkConstants(s *jsonschema.Schema, value any) {
	if s.Const != nil && !c.equal(value, *s.Const) {
		c.fail(func() string { return "must be " + describeValues([]any{*s.Const}) })
	}
	if s.Enum == nil || !c.spend(len(s.Enum.Values)/16) {
		return
	}
	for _, allowed := range s.Enum.Values {
		if c.equal(value, allowed) {
			return
		}
	}
	c.fail(func() string { return "must be one of " + describeValues(s.Enum.Values) })
}

func (c *checker) checkString(s *jsonschema.Schema, value any, text string) {
	if (s.MinLength != nil || s.MaxLength != nil) && c.spend(len(text)/bytesPerStep) {
		c.checkCount(utf8.RuneCountInString(text), s.MinLength, s.MaxLength, "characters")
	}
	if s.Pattern != nil && c.matches(s.Pattern, text) == no {
		c.fail(func() string { return fmt.Sprintf("must match the pattern %.100q", s.Pattern) })
	}
	if s.Format == regexFormat && c.spend(len(text)/bytesPerStep) {
		c.spend(parsingCost(text))
	}
	if s.Format != nil && c.spend(10+len(text)) && s.Format.Validate(value) != nil {
		c.fail(func() string { return "must have the format " + s.Format.Name })
	}
}

func (c *checker) checkCount(count int, least, most *int, unit string) {
	if least != nil && count < *least {
		c.fail(func() string { return fmt.Sprintf("must have %d or more %s", *least, unit) })
	}
	if most != nil && count > *most {
		c.fail(func() string { return fmt.Sprintf("must have %d or fewer %s", *most, unit) })
	}
}

func (c *checker) matches(expression jsonschema.Regexp, text string) verdict {
	switch p := expression.(*pattern); {
	case !c.spend(2 + len(text)*p.size/bytesPerStep):
		return no
	case p.fault != nil:
		c.unsure = true
		return maybe
	case p.MatchString(text):
		return yes
	default:
		return no
	}
}

// checkInPlace applies the subschemas that judge the same value as s.
func (c *checker) checkInPlace(s *jsonschema.Schema, value any, seen evaluated) {
	if s.Ref != nil {
		c.check(s.Ref, value, seen)
	}
	if s.DynamicRef != nil {
		c.check(s.DynamicRef.Ref, value, seen)
	}
	for i := 0; i < len(s.AllOf) && !c.stopped(); i++ {
		c.check(s.AllOf[i], value, seen)
	}
	if len(s.AnyOf) > 0 {
		enough := 1
		if seen != nil {
			enough = len(s.AnyOf)
		}
		if c.countFits(s.AnyOf, value, seen, enough).possibly == 0 {
			c.failAlternatives("anyOf", s.AnyOf, value)
		}
	}
	if len(s.OneOf) > 0 {
		if n := c.countFits(s.OneOf, value, seen, 2); n.possibly == 0 {
			c.failAlternatives("oneOf", s.OneOf, value)
		} else if n.surely > 1 {
			c.fail(func() string { return "fits more than one of the alternatives in oneOf" })
		}
	}
	if s.Not != nil && c.try(s.Not, value, nil) == yes {
		c.fail(func() string { return `must not fit the schema under "not"` })
	}
	if s.If != nil {
		c.checkCondition(s, value, seen)
	}
}

func (c *checker) checkCondition(s *jsonschema.Schema, value any, seen evaluated) {
	switch c.try(s.If, value, seen) {
	case yes:
		c.check(s.Then, value, seen)
	case no:
		c.check(s.Else, value, seen)
	case maybe:
		if max(c.try(s.Then, value, seen), c.try(s.Else, value, seen)) == no {
			c.fail(func() string { return `fits neither "then" nor "else"` })
		}
	}
}

// countFits stops once enough of the alternatives surely fit.
func (c *checker) countFits(alternatives []*jsonschema.Schema, value any, seen evaluated, enough int) (n tally) {
	for i := 0; i < len(alternatives) && n.surely < enough && !c.stopped(); i++ {
		n.add(c.try(alternatives[i], value, seen))
	}
	return n
}

// failAlternatives goes into the only alternative of the value's type, if there is one, as with "an order or null".
func (c *checker) failAlternatives(keyword string, alternatives []*jsonschema.Schema, value any) {
	if c.explains && c.spend(len(alternatives)) {
		var candidates []*jsonschema.Schema
		for _, s := range alternatives {
			typed := s
			if s.Types == nil && s.Ref != nil {
				typed = s.Ref
			}
			if typed.Types == nil || *typed.Types&typesOf(value) != 0 {
				candidates = append(candidates, s)
			}
		}
		if len(candidates) == 1 {
			c.check(candidates[0], value, nil)
			return
		}
	}
	c.fail(func() string { return "fits none of the alternatives in " + keyword })
}

// location is the current path, with the middle of a long one left out.
func (c *checker) location() string {
	const shownAtEachEnd = 8
	var text strings.Builder
	text.WriteString(c.name)
	for i, p := range c.path {
		switch {
		case i == shownAtEachEnd && len(c.path) > 2*shownAtEachEnd:
			text.WriteString("…")
		case i > shownAtEachEnd && i < len(c.path)-shownAtEachEnd:
		case p.index >= 0:
			fmt.Fprintf(&text, "[%d]", p.index)
		case identifier.MatchString(p.key):
			text.WriteString("." + p.key)
		default:
			fmt.Fprintf(&text, "[%.60q]", p.key)
		}
	}
	return text.String()
}
