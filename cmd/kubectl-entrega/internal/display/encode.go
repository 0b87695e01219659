package display

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	goyaml "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// Format is the value of --output. The zero value is text for people.
type Format string

// The formats for programs.
const (
	JSON Format = "json"
	YAML Format = "yaml"
)

func (f *Format) String() string { return string(*f) }

// Type names the flag's value in help.
func (*Format) Type() string { return "format" }

// Set accepts json and yaml.
func (f *Format) Set(text string) error {
	if Format(text) != JSON && Format(text) != YAML {
		return errors.New("use json or yaml")
	}
	*f = Format(text)
	return nil
}

// Encode prints a document. Its strings decode to exactly what they were, yet hold no raw control
// character: both encoders would let some through.
func (p *Printer) Encode(format Format, value any) error {
	data, err := json.MarshalIndent(value, "", "    ")
	if err != nil {
		return err
	}
	text := escapeControls(string(data)) + "\n"
	if format == YAML {
		if text, err = toYAML(text); err != nil {
			return err
		}
		p.documents++
		if p.documents > 1 {
			text = "---\n" + text
		}
	}
	p.write(text)
	return p.err
}

func toYAML(jsonText string) (string, error) {
	data, err := yaml.JSONToYAML([]byte(jsonText))
	if err != nil {
		return "", err
	}
	var document goyaml.Node
	if err := goyaml.Unmarshal(data, &document); err != nil {
		return "", err
	}
	quoteControls(&document)
	var out bytes.Buffer
	encoder := goyaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err = errors.Join(encoder.Encode(&document), encoder.Close())
	return escapeControls(out.String()), err
}

// quoteControls picks double quotes where they are needed, for no other YAML style has escapes.
func quoteControls(node *goyaml.Node) {
	if strings.ContainsFunc(node.Value, needsEscape) {
		node.Style = goyaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		quoteControls(child)
	}
}

func needsEscape(r rune) bool {
	// YAML parsers refuse the two noncharacters in raw form.
	return r != '\n' && isControl(r) || r == '\uFFFE' || r == '\uFFFF'
}

// escapeControls takes a document whose control characters are all inside double quotes.
func escapeControls(document string) string {
	var escaped strings.Builder
	for _, r := range document {
		if needsEscape(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
