package endpointfile

import (
	"reflect"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/endpoint/setting"
)

var _ = It("has a field of Row for each column in the table of settings", func() {
	var keys []string
	for field := range reflect.TypeFor[Row]().Fields() {
		if key := setting.JSONName(field); key != "-" {
			keys = append(keys, key)
		}
	}
	Expect(keys).To(Equal(setting.Columns()))
})
