package expr

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/interpreter"
)

// The prices of compiling a regular expression, which cover the memory that it keeps as well.
const (
	instructionPrice = 3
	// unicodeClassPrice is for \p and \P, each of which copies a table of up to 5 kB.
	unicodeClassPrice = 300
	// foldedRunesPerUnit prices a range that ignores case, whose characters are folded one at a time.
	foldedRunesPerUnit = 12
)

var (
	ignoresCase = regexp.MustCompile(`\(\?[msU]*i`)
	// rangeEnd matches the end of what may be a range that reaches far beyond ASCII.
	rangeEnd = regexp.MustCompile(`-(?:\\x\{([[:xdigit:]]+)|[^[:ascii:]])`)
)

// patternSize charges for a pattern, and returns the number of its instructions, which bounds its work for each byte of text.
func (c *Compiler) patternSize(pattern ast.Expr) (int, error) {
	text, ok := pattern.AsLiteral().(types.String)
	if !ok {
		return 0, errors.New("the pattern of matches() must be a quoted string")
	}
	if err := c.charge(forPatterns, patternParsePrice(string(text))); err != nil {
		return 0, err
	}
	parsed, err := syntax.Parse(string(text), syntax.Perl)
	if err != nil {
		return 0, fmt.Errorf("the pattern of matches(): %w", err)
	}
	if err := c.charge(forPatterns, instructionPrice*mostInstructions(parsed)); err != nil {
		return 0, err
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return 0, fmt.Errorf("the pattern of matches(): %w", err)
	}
	return len(program.Inst), nil
}

func patternParsePrice(pattern string) int {
	price := len(pattern)/2 + unicodeClassPrice*(strings.Count(pattern, `\p`)+strings.Count(pattern, `\P`))
	if !ignoresCase.MatchString(pattern) {
		return price
	}
	for _, match := range rangeEnd.FindAllStringSubmatch(pattern, -1) {
		end, _ := utf8.DecodeLastRuneInString(match[0])
		if code, err := strconv.ParseInt(match[1], 16, 32); err == nil {
			end = rune(code)
		}
		price += int(min(end, utf8.MaxRune)) / foldedRunesPerUnit
	}
	return price
}

// mostInstructions bounds a pattern's program without writing its repeats out. The parser has limited those to 1,000 in all.
func mostInstructions(pattern *syntax.Regexp) int {
	size := 0
	for _, part := range pattern.Sub {
		size += mostInstructions(part)
	}
	switch pattern.Op {
	case syntax.OpLiteral:
		return len(pattern.Rune)
	case syntax.OpRepeat:
		copies := max(pattern.Min, pattern.Max, 1)
		return size*copies + copies - pattern.Min + 2
	case syntax.OpCapture, syntax.OpStar:
		return size + 2
	default:
		return size + max(len(pattern.Sub), 1)
	}
}

// compilePatterns compiles each pattern once, behind an empty group. For a pattern that begins with ^, Go would
// build a second program that has a copy of a class for each of its repeats: 7 MB for ^\pL{900}$.
var compilePatterns = &interpreter.RegexOptimization{
	Function: overloads.Matches, RegexIndex: 1,
	Factory: func(call interpreter.InterpretableCall, pattern string) (interpreter.InterpretableCall, error) {
		return interpreter.MatchesRegexOptimization.Factory(call, "()"+pattern)
	},
}
