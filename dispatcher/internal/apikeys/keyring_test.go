package apikeys

import (
	"testing"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestAPIKeys(t *testing.T) {
	RegisterFailHandler(ginkgo.Fail)
	ginkgo.RunSpecs(t, "API keys")
}

var _ = ginkgo.DescribeTable("A key's scopes as people type them", func(scopes string, want ...Permission) {
	key, err := parseKey(&corev1.Secret{Data: map[string][]byte{"scopes": []byte(scopes)}})
	if len(want) == 0 {
		Expect(err).To(MatchError(ContainSubstring("scopes")))
		return
	}
	Expect(key.Grants, err).To(HaveLen(len(want)))
	for _, permission := range want {
		Expect(key.Grants[permission]).To(BeTrue())
	}
},
	ginkgo.Entry(nil, "read\n", Read),
	ginkgo.Entry(nil, "Publish, read", Publish, Read),
	ginkgo.Entry(nil, "\uFEFFread\r\nmanage\r\n", Read, Manage),
	ginkgo.Entry(nil, `["publish","manage"]`, Publish, Manage),
	ginkgo.Entry(nil, "read,write"),
	ginkgo.Entry(nil, " "),
)
