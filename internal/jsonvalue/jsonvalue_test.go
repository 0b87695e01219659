package jsonvalue_test

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/jsonvalue"
)

func TestNumbers(t *testing.T) {
	NewWithT(t).Expect(jsonvalue.Decode([]byte(`[9007199254740993, -9223372036854775808, 18446744073709551615, 18446744073709551616, 1.0, 1e999]`))).
		To(Equal([]any{int64(9007199254740993), int64(math.MinInt64), uint64(math.MaxUint64), 0x1p64, 1.0, math.Inf(1)}))
}

// withExactNumbers turns what encoding/json has read into Decode's form.
func withExactNumbers(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			v[key] = withExactNumbers(item)
		}
	case []any:
		for i, item := range v {
			v[i] = withExactNumbers(item)
		}
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n
		}
		if n, err := strconv.ParseUint(v.String(), 10, 64); err == nil {
			return n
		}
		n, _ := v.Float64()
		return n
	}
	return value
}

func FuzzDecode(f *testing.F) {
	for _, text := range []string{
		` {"a" : [1, -0, 2.5e3, true, false, null, "", {}], "b":[]} `, `{"a":1,"a":2}`, `{"\u00e9\n":"\ud83d\ude00 \ud800 é"}`, "\"a\xffb\"",
		``, `{`, `{"a"}`, `{1:2}`, `[1,]`, `[1 2]`, `{"a":1,}`, `tru`, `"open`, `-`, `]`, `[}`,
		strings.Repeat("[", 10_000) + strings.Repeat("]", 10_000), strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001),
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		g := NewWithT(t)
		got, err := jsonvalue.Decode(text)
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		var want any
		if decoder.Decode(&want) != nil {
			g.Expect(err).To(HaveOccurred())
			return
		}
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect([]any{got}).To(Equal([]any{withExactNumbers(want)}))
	})
}
