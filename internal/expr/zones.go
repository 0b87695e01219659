package expr

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

const zoneAdvice = `write a name such as "America/Sao_Paulo" or an offset such as "-03:00"`

// takesTimeZone is true of getHours("UTC") and its like. The receiver counts as an argument.
func takesTimeZone(function string, arguments int) bool {
	return strings.HasPrefix(function, "get") && arguments == 2
}

// badZones maps the error of each quoted time zone that CEL refuses to that zone. Such an expression still
// compiles, since the call may be in a branch that is never taken.
func badZones(tree *ast.AST) map[string]string {
	zones := map[string]string{}
	for _, e := range nodesOf(tree.Expr()) {
		call := e.AsCall()
		if e.Kind() != ast.CallKind || !takesTimeZone(call.FunctionName(), 1+len(call.Args())) {
			continue
		}
		if zone, ok := call.Args()[0].AsLiteral().(types.String); ok {
			result := types.Timestamp{Time: time.Unix(0, 0)}.Receive(overloads.TimeGetHours, "", []ref.Val{zone})
			if err, ok := result.(*types.Err); ok {
				zones[err.Error()] = string(zone)
			}
		}
	}
	return zones
}

// zoneError returns nil unless an evaluation's error is about a time zone. It names only a zone that the
// expression spells out, since any other came from the payload.
func (p *program) zoneError(text string) error {
	if zone, ok := p.badZones[text]; ok {
		return fmt.Errorf("unknown time zone %q; %s", zone, zoneAdvice)
	}
	if strings.HasPrefix(text, "unknown time zone") {
		return errors.New("unknown time zone; " + zoneAdvice)
	}
	return nil
}
