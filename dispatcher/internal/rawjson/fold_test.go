package rawjson_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"

	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
)

// A Finder takes long texts eight bytes at a time, and short ones singly.
var _ = It("finds the same in a long document as in a short one, wherever a character lies", func() {
	pieces := []string{`\n`, `\u0041`, `\\`, "É", "\u00a0", "\u212a"}
	for c := range 256 {
		pieces = append(pieces, string([]byte{byte(c)}))
	}
	for _, text := range pieces {
		finder := rawjson.NewFinder("-" + text + "-")
		for _, piece := range pieces {
			want := finder.In([]byte("-" + piece + "-"))
			for offset := range 9 {
				document := strings.Repeat("0", offset) + "-" + piece + "-" + strings.Repeat("0", 16)
				if finder.In([]byte(document)) != want {
					Fail(fmt.Sprintf("finding %q in %q does not give %t", text, document, want))
				}
			}
		}
	}
})
