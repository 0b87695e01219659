package payloadschema

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The cost of compiling a pattern is counted in instructions, or in other work that takes about as much time or memory.
const (
	// maxPatternsCost is for all of a schema's patterns together.
	maxPatternsCost = 100_000
	// unicodeClassCost is for a class such as \pL, which holds hundreds of ranges.
	unicodeClassCost = 200
	// foldsPerInstruction is for a range that ignores case, each character of which the parser looks up.
	foldsPerInstruction = 32
	// maxOnePassRunes is the size of the classes beyond which a pattern does without Go's one-pass matcher.
	maxOnePassRunes = 64
)

var errPatternsTooLarge = errors.New("the schema's patterns are too large; use fewer counted repeats and Unicode classes")

// pattern is a regular expression of a schema.
type pattern struct {
	// Regexp is nil if the pattern cannot be compiled, and fault then says why.
	*regexp.Regexp

	source string
	fault  error
	// size is the number of instructions, which bounds the work for each byte of text.
	size int
}

// String returns the pattern as its author wrote it.
func (p *pattern) String() string { return p.source }

// patterns compiles those of one schema.
type patterns struct {
	compiled map[string]*pattern
	cost     int
}

// newPatterns compiles the sources in order, so that every program skips the same ones if they are too large.
func newPatterns(sources []string) *patterns {
	p := &patterns{compiled: map[string]*pattern{}}
	for _, source := range sources {
		p.get(source)
	}
	return p
}

// engine never fails, because the library would then refuse the whole schema.
func (p *patterns) engine() jsonschema.RegexpEngine {
	return func(source string) (jsonschema.Regexp, error) { return p.get(source), nil }
}

func (p *patterns) get(source string) *pattern {
	if p.compiled[source] == nil {
		compiled := &pattern{source: source}
		compiled.Regexp, compiled.size, compiled.fault = p.compile(source)
		p.compiled[source] = compiled
	}
	return p.compiled[source]
}

var escape = regexp.MustCompile(`\\(u[0-9A-Fa-f]{4}|\\)`)

// compile pays for each stage before it begins, since Go's own limits allow a pattern hundreds of megabytes.
func (p *patterns) compile(source string) (_ *regexp.Regexp, size int, err error) {
	// JSON Schema writes a character as ECMAScript does, which Go reads in another form.
	translated := escape.ReplaceAllStringFunc(source, func(e string) string {
		if len(e) == len(`\u0000`) {
			return `\x{` + e[2:] + `}`
		}
		return e
	})
	if !p.spend(parsingCost(translated)) {
		return nil, 0, errPatternsTooLarge
	}
	parsed, err := syntax.Parse(translated, syntax.Perl)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, 0, fmt.Errorf("%s; patterns are RE2, without lookaround or backreferences", fault.Code)
	} else if err != nil {
		return nil, 0, err
	}
	size, runes := measurePattern(parsed)
	// A program begins with a failure, and ends with a match.
	size += 2
	// The one-pass matcher copies the classes into each instruction. It takes only a pattern that begins with an anchor.
	if runes > maxOnePassRunes {
		translated, runes = "()"+translated, 0
	}
	if !p.spend(size * (1 + 2*runes/maxOnePassRunes)) {
		return nil, 0, errPatternsTooLarge
	}
	compiled, err := regexp.Compile(translated)
	return compiled, size, err
}

// spend reports whether the work may be done. Work that may not leaves the budget to smaller patterns.
func (p *patterns) spend(cost int) bool {
	if p.cost+cost > maxPatternsCost {
		return false
	}
	p.cost += cost
	return true
}

var ignoresCase = regexp.MustCompile(`\(\?[msU]*i`)

// parsingCost is what parsing a pattern may cost beyond reading its text.
func parsingCost(source string) int {
	cost := unicodeClassCost * (strings.Count(source, `\p`) + strings.Count(source, `\P`))
	if !ignoresCase.MatchString(source) {
		return cost
	}
	const highestOctal, highestWithCase = 0o777, 0x1FFFF
	highest := max(slices.Max([]rune(source)), highestOctal)
	if highest > highestWithCase || strings.Contains(source, `\x{`) {
		highest = highestWithCase
	}
	return cost + strings.Count(source, "-")*int(highest)/foldsPerInstruction
}

// measurePattern returns about how many instructions a pattern compiles to, and the size of its classes.
func measurePattern(re *syntax.Regexp) (size, runes int) {
	for _, sub := range re.Sub {
		subSize, subRunes := measurePattern(sub)
		size, runes = size+subSize, runes+subRunes
	}
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune), 1
	case syntax.OpRepeat:
		return max(re.Min, re.Max, 1)*size + max(re.Max-re.Min, 1), runes
	case syntax.OpConcat:
		return size, runes
	default:
		return size + 1 + len(re.Sub), runes + len(re.Rune)
	}
}

// regexFormat takes the place of the library's, which would compile a payload's text into the schema's patterns.
var regexFormat = &jsonschema.Format{Name: "regex", Validate: func(value any) error {
	text, _ := value.(string)
	if len(text) > 4096 {
		return errors.New("too long")
	}
	_, err := syntax.Parse(text, syntax.Perl)
	return err
}}

// skippedPatterns has the first place of each pattern that a payload can reach, and that cannot be compiled.
type skippedPatterns map[*pattern]string

func (s skippedPatterns) collect(sub *jsonschema.Schema) {
	for _, used := range append(slices.Collect(maps.Keys(sub.PatternProperties)), sub.Pattern) {
		if p, _ := used.(*pattern); p != nil && p.fault != nil {
			s[p] = min(cmp.Or(s[p], sub.Location), sub.Location)
		}
	}
}

func (s skippedPatterns) warnings() (warnings []string) {
	const shown = 3
	sorted := slices.SortedFunc(maps.Keys(s), func(a, b *pattern) int { return cmp.Compare(a.source, b.source) })
	for _, p := range sorted[:min(len(sorted), shown)] {
		warnings = append(warnings, fmt.Sprintf("The pattern %.100q at %.200s is not checked: %v.", p.source, strings.TrimPrefix(s[p], base), p.fault))
	}
	if len(sorted) > shown {
		warnings = append(warnings, fmt.Sprintf("Further patterns that are not checked: %d.", len(sorted)-shown))
	}
	return warnings
}
