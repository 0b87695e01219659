package openapifile

import (
	"errors"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/textfile"
)

// maxHops bounds a chain of references or merges.
const maxHops = 32

// node is a value with its line. A nil one stands for what is absent.
type node = yaml.Node

func faultf(at *node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", at.Line, fmt.Sprintf(format, args...))
}

// parse reads JSON or YAML. JSON has a parser of its own, because the YAML parser refuses some of its escapes.
func parse(text string) (*node, error) {
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		decoder := jsontext.NewDecoder(strings.NewReader(text))
		root, err := parseJSON(decoder, &textfile.Lines{Text: text})
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return nil, fmt.Errorf("line %d: not valid JSON: %w", textfile.Line(text, int(syntax.ByteOffset)), syntax.Err)
		}
		return root, err
	}
	var document node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil, fmt.Errorf("%s (not valid YAML)", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if len(document.Content) == 0 {
		return nil, errors.New("the file is empty")
	}
	return document.Content[0], checkYAML(document.Content[0])
}

func parseJSON(decoder *jsontext.Decoder, lines *textfile.Lines) (*node, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	n := &node{Kind: yaml.ScalarNode, Value: token.String(), Line: lines.At(int(decoder.InputOffset()))}
	switch token.Kind() {
	case '"':
		n.Tag = "!!str"
	case '0':
		n.Tag = "!!float"
	case '{', '[':
		n.Kind, n.Value = yaml.SequenceNode, ""
		if token.Kind() == '{' {
			n.Kind = yaml.MappingNode
		}
		for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
			child, err := parseJSON(decoder, lines)
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, child)
		}
		_, err = decoder.ReadToken()
	}
	return n, err
}

// checkYAML refuses a repeated key, and replaces aliases and merges with what they stand for. An anchor
// comes before its aliases, so what it marks has been through here, unless it holds the alias itself.
func checkYAML(root *node) error {
	done := map[*node]bool{}
	var walk func(*node) error
	walk = func(n *node) error {
		for i, child := range n.Content {
			if child.Kind == yaml.AliasNode {
				if !done[child.Alias] {
					return faultf(child, "the alias *%s is inside its own anchor", child.Value)
				}
				n.Content[i] = child.Alias
			} else if err := walk(child); err != nil {
				return err
			}
		}
		done[n] = true
		return mergeKeys(n)
	}
	return walk(root)
}

func mergeKeys(n *node) error {
	if n.Kind != yaml.MappingNode {
		return nil
	}
	var own, merged []*node
	seen := map[string]bool{}
	for i := 0; i < len(n.Content); i += 2 {
		switch key, value := n.Content[i], n.Content[i+1]; {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case seen[key.Value]:
			return faultf(key, "the key %q is there twice", key.Value)
		default:
			seen[key.Value], own = true, append(own, key, value)
		}
	}
	for _, source := range merged {
		for key, value := range members(source) {
			if !seen[key.Value] {
				seen[key.Value], own = true, append(own, key, value)
			}
		}
	}
	n.Content = own
	return nil
}

// members yields a mapping's keys and values, and nothing for any other node.
func members(n *node) iter.Seq2[*node, *node] {
	return func(yield func(key, value *node) bool) {
		if n == nil || n.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i < len(n.Content) && yield(n.Content[i], n.Content[i+1]); i += 2 {
		}
	}
}

func member(n *node, name string) *node {
	for key, value := range members(n) {
		if key.Value == name {
			return value
		}
	}
	return nil
}

func textOf(n *node) string {
	if n == nil || n.ShortTag() == "!!null" {
		return ""
	}
	return strings.TrimSpace(n.Value)
}

// isTrue also takes the spellings of YAML 1.1, or "x-internal: yes" would give a public type.
func isTrue(n *node) bool {
	return slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(textOf(n)))
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// lookUp returns what the value of a $ref points to, within the first of the roots that has it.
func lookUp(ref *node, roots ...*node) (*node, error) {
	pointer, err := url.PathUnescape(ref.Value)
	if err != nil || pointer != "#" && !strings.HasPrefix(pointer, "#/") {
		return nil, faultf(ref, "$ref %q does not begin with #/; bundle the description into one file first", ref.Value)
	}
	for _, n := range roots {
		for _, step := range strings.Split(pointer, "/")[1:] {
			if i, err := strconv.Atoi(step); err == nil && n != nil && n.Kind == yaml.SequenceNode && i >= 0 && i < len(n.Content) {
				n = n.Content[i]
			} else {
				n = member(n, pointerEscapes.Replace(step))
			}
		}
		if n != nil {
			return n, nil
		}
	}
	return nil, faultf(ref, "$ref %q points to nothing", ref.Value)
}

// follow returns the object that n is or refers to.
func follow(root, n *node) (_ *node, err error) {
	for range maxHops {
		ref := member(n, "$ref")
		if ref == nil {
			return n, nil
		}
		if n, err = lookUp(ref, root); err != nil {
			return nil, err
		}
	}
	return nil, faultf(n, "$ref leads back to itself")
}
