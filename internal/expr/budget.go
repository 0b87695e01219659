package expr

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"
)

// CEL's parser and checker cannot be interrupted, so each step of compiling is priced before it runs. A unit is
// about a microsecond. The limit counts work rather than time, so every program and replica gives the same verdict.
const (
	compileLimit = 20_000
	// maxSourceChars is the limit of every expression in the CRDs.
	maxSourceChars = 4096
)

// expense is a kind of work in compiling.
type expense int

const (
	forText expense = iota
	forOperators
	forNesting
	forPatterns
)

// advice is shown for the expense that has taken the most.
var advice = [...]string{
	forText:      "the expression is too long; shorten its lists and its text",
	forOperators: "the expression has too many operators and calls",
	forNesting:   "the expression builds lists or maps that are nested too deeply",
	forPatterns:  "the patterns of matches() are too large",
}

// Compiler compiles expressions that share one limit. It is not safe for concurrent use.
type Compiler struct {
	ctx   context.Context
	spent [len(advice)]int
}

// NewCompiler returns a compiler that stops with the context's error once that has ended.
func NewCompiler(ctx context.Context) *Compiler { return &Compiler{ctx: ctx} }

// charge accounts for work that is about to be done, and fails if that must not start.
func (c *Compiler) charge(kind expense, units int) error {
	c.spent[kind] += units
	total := 0
	for _, spent := range c.spent {
		total += spent
	}
	if total > compileLimit {
		most := slices.Index(c.spent[:], slices.Max(c.spent[:]))
		return fmt.Errorf("compiling is over the limit of %d units of work: %s", compileLimit, advice[most])
	}
	return nil
}

// pause comes between two steps. It lets other goroutines run, and fails if the caller has left.
func (c *Compiler) pause() error {
	runtime.Gosched()
	return c.ctx.Err()
}

// The prices of parsing.
const (
	// expressionPrice covers what every program sets up.
	expressionPrice = 100
	// signPrice covers a sign and the word that follows it.
	signPrice = 6
	// wideCharPrice is for a character outside ASCII, for which the lexer has no cache.
	wideCharPrice = 7
	// negativePrice is for a minus before a number. The grammar is ambiguous there, so the parser examines all that encloses it.
	negativePrice = 80
	// copyPrice is for optMap() and optFlatMap(), which copy up to maxOptMapNodes.
	copyPrice = 50
)

// parsePrice bounds the work of parsing. It does not tell code from quoted text, which can only make it higher.
func parsePrice(source string) int {
	price := expressionPrice + len(source)/4 + copyPrice*(strings.Count(source, "optMap")+strings.Count(source, "optFlatMap"))
	opened := 0
	for i, char := range source {
		switch {
		case char >= utf8.RuneSelf:
			price += wideCharPrice
		case strings.ContainsRune("([{?", char):
			price, opened = price+signPrice, opened+1
		case char == '-' && mayNegateNumber(source[:i], source[i+1:]):
			price += negativePrice + 2*min(opened, maxParserDepth)
		case strings.ContainsRune(",:.+-*/%<>=!&|", char):
			price += signPrice
		}
	}
	return price
}

// maxParserDepth is CEL's own limit on nesting.
const maxParserDepth = 250

// mayNegateNumber takes the text on either side of a minus. One that touches a word or a number subtracts, or is part of a date.
func mayNegateNumber(before, after string) bool {
	const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	if before != "" && strings.IndexByte(digits+letters, before[len(before)-1]) >= 0 && !strings.HasSuffix(before, "in") {
		return false
	}
	// A slash may begin a comment that stands before the number.
	after = strings.TrimLeft(after, " \t\r\n\f")
	return after != "" && strings.IndexByte(digits+"./", after[0]) >= 0
}
