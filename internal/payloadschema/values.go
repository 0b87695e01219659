package payloadschema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/entrega-dev/entrega/internal/jsonvalue"
)

// exactSteps is the cost of arithmetic on fractions.
const exactSteps = 12

var (
	nullType, booleanType, stringType = typeNamed("null"), typeNamed("boolean"), typeNamed("string")
	numberType, integerType           = typeNamed("number"), typeNamed("integer")
	arrayType, objectType             = typeNamed("array"), typeNamed("object")

	identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,59}$`)
	seed       = maphash.MakeSeed()
)

func typeNamed(name string) (t jsonschema.Types) {
	t.Add(name)
	return t
}

// typesOf returns every type that a value has.
func typesOf(value any) jsonschema.Types {
	switch v := value.(type) {
	case map[string]any:
		return objectType
	case []any:
		return arrayType
	case string:
		return stringType
	case bool:
		return booleanType
	case int64, uint64:
		return numberType | integerType
	case float64:
		if v == math.Trunc(v) {
			return numberType | integerType
		}
		return numberType
	}
	return nullType
}

func describeTypes(types jsonschema.Types) string {
	names := types.ToStrings()
	for i, name := range names {
		switch name {
		case "integer", "array", "object":
			names[i] = "an " + name
		case "boolean", "number", "string":
			names[i] = "a " + name
		}
	}
	return strings.Join(names, " or ")
}

// describeValues takes values from the schema.
func describeValues(values []any) string {
	const shown = 10
	var texts []string
	for _, value := range values[:min(len(values), shown)] {
		text, _ := json.Marshal(value) // It was read from JSON, and its numbers are finite.
		texts = append(texts, fmt.Sprintf("%.60s", jsonvalue.Readable(text)))
	}
	if len(values) > shown {
		texts = append(texts, fmt.Sprintf("or %d more", len(values)-shown))
	}
	return strings.Join(texts, ", ")
}

func (c *checker) checkNumber(s *jsonschema.Schema, number any) {
	fail := func(relation string, bound *big.Rat) {
		c.fail(func() string {
			digits, _ := bound.FloatPrec()
			return fmt.Sprintf("must be %s %.60s", relation, bound.FloatString(digits))
		})
	}
	if s.Minimum != nil && c.compare(number, s.Minimum) < 0 {
		fail("at least", s.Minimum)
	}
	if s.Maximum != nil && c.compare(number, s.Maximum) > 0 {
		fail("at most", s.Maximum)
	}
	if s.ExclusiveMinimum != nil && c.compare(number, s.ExclusiveMinimum) <= 0 {
		fail("more than", s.ExclusiveMinimum)
	}
	if s.ExclusiveMaximum != nil && c.compare(number, s.ExclusiveMaximum) >= 0 {
		fail("less than", s.ExclusiveMaximum)
	}
	if s.MultipleOf != nil && !c.isMultiple(number, s.MultipleOf) {
		fail("a multiple of", s.MultipleOf)
	}
}

func asInt64(r *big.Rat) (int64, bool) { return r.Num().Int64(), r.IsInt() && r.Num().IsInt64() }

func (c *checker) compare(number any, bound *big.Rat) int {
	var rounded float64
	switch n := number.(type) {
	case int64:
		if whole, ok := asInt64(bound); ok {
			return cmp.Compare(n, whole)
		}
		rounded = float64(n)
	case uint64:
		rounded = float64(n)
	case float64:
		rounded = n
	}
	// Rounding keeps order, so only a tie needs exact arithmetic.
	if order := cmp.Compare(rounded, c.schema.floats[bound]); order != 0 {
		return order
	}
	return c.exact(number).Cmp(bound)
}

func (c *checker) isMultiple(number any, of *big.Rat) bool {
	if n, ok := number.(int64); ok {
		if whole, ok := asInt64(of); ok && whole != 0 {
			return n%whole == 0
		}
	}
	if n, ok := number.(float64); ok && math.IsInf(n, 0) || of.Sign() == 0 {
		return false
	}
	exact := c.exact(number)
	return exact.Quo(exact, of).IsInt()
}

// exact takes a finite float for the shortest decimal that gives it, so that 19.99 is a multiple of 0.01.
func (c *checker) exact(number any) *big.Rat {
	exact := new(big.Rat)
	switch n := number.(type) {
	case int64:
		exact.SetInt64(n)
	case uint64:
		exact.SetUint64(n)
	case float64:
		exact.SetString(strconv.FormatFloat(n, 'g', -1, 64))
	}
	c.spend(exactSteps * (1 + (exact.Num().BitLen()+exact.Denom().BitLen())/128))
	return exact
}

// canonical gives numbers that are equal, such as 1 and 1.0, one form.
func canonical(scalar any) any {
	switch n, isFloat := scalar.(float64); {
	case !isFloat || n != math.Trunc(n):
		return scalar
	case n > math.MinInt64 && n < 1<<63:
		return int64(n)
	case n > 0 && n < 1<<64:
		return uint64(n)
	}
	return scalar
}

func (c *checker) equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		if !ok || len(a) != len(b) || !c.spend(len(a)) {
			return false
		}
		for key, item := range a {
			if other, has := b[key]; !c.spend(len(key)/bytesPerStep) || !has || !c.equal(item, other) {
				return false
			}
		}
		return true
	case []any:
		b, ok := b.([]any)
		if !ok || len(a) != len(b) || !c.spend(len(a)) {
			return false
		}
		for i := range a {
			if !c.equal(a[i], b[i]) {
				return false
			}
		}
		return true
	case string:
		b, ok := b.(string)
		return ok && len(a) == len(b) && c.spend(len(a)/bytesPerStep) && a == b
	}
	// Values of different types are unequal without being compared, so b may be of any.
	return canonical(a) == canonical(b)
}

// hash is the same for values that are equal.
func (c *checker) hash(value any) (sum uint64) {
	if !c.spend(1) {
		return 0
	}
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			sum += maphash.Comparable(seed, [2]uint64{c.hash(key), c.hash(item)})
		}
		return sum
	case []any:
		for _, item := range v {
			sum = maphash.Comparable(seed, [2]uint64{sum, c.hash(item)})
		}
		return sum + 1
	case string:
		c.spend(len(v) / bytesPerStep)
		return maphash.String(seed, v)
	case nil:
		return 2
	}
	return maphash.Comparable(seed, canonical(value))
}
