package compatibility_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strconv"
	"strings"
)

// literals returns the texts that are written out in some nodes.
func literals[N ast.Node](nodes ...N) (texts []string) {
	for _, node := range nodes {
		ast.Inspect(node, func(node ast.Node) bool {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				texts = append(texts, must(strconv.Unquote(literal.Value)))
			}
			return true
		})
	}
	return texts
}

// metricLabels reads the calls that define metrics, because a scrape lacks the series that have no value.
func metricLabels(root string) (names []string) {
	eachSource(root, "dispatcher/internal/telemetry", func(name string, text []byte) {
		ast.Inspect(must(parser.ParseFile(token.NewFileSet(), name, text, 0)), func(node ast.Node) bool {
			if call, ok := node.(*ast.CallExpr); ok && len(call.Args) > 0 {
				if first := literals(call.Args[0]); len(first) > 0 && strings.HasPrefix(first[0], "entrega_") {
					for _, label := range labelsOf(call) {
						names = append(names, first[0]+" "+label)
					}
				}
			}
			return true
		})
	})
	return names
}

func labelsOf(definition *ast.CallExpr) (labels []string) {
	// These helpers take the values of the label outcome, if any, after the metric's name and help.
	if helper := types.ExprString(definition.Fun); helper == "byOutcome" || helper == "newVerdicts" {
		for _, value := range literals(definition.Args[2:]...) {
			labels = append(labels, "outcome="+value)
		}
		return append(labels, "outcome")
	}
	ast.Inspect(definition, func(node ast.Node) bool {
		if list, ok := node.(*ast.CompositeLit); ok && list.Type != nil {
			if kind := types.ExprString(list.Type); kind == "[]string" || kind == "prometheus.Labels" {
				labels = append(labels, literals(list.Elts...)...)
			}
		}
		return true
	})
	return labels
}
