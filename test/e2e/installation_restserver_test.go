package e2e_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	certutil "k8s.io/client-go/util/cert"
)

var _ = Describe("The REST server", Label("installation"), onSQLitePrograms, func() {
	It("answers a load balancer without a key", func() {
		Expect(request("GET", urls[0]+"/", "").Status).To(Equal(200))
		Expect(request("HEAD", urls[0]+"/", "").Status).To(Equal(200))
		Expect(request("GET", urls[0]+"/absent", "")).To(beRefusal(404))
	})

	It("serves REST over TLS, and takes a renewed certificate", func() {
		dir := GinkgoT().TempDir()
		renew := func() *http.Client {
			certificate, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
			Expect(err).NotTo(HaveOccurred())
			Expect(os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600)).To(Succeed())
			Expect(os.WriteFile(filepath.Join(dir, "tls.crt"), certificate, 0o600)).To(Succeed())
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(certificate)
			return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
		}
		first, address := renew(), strings.Replace(urls[0], "http:", "https:", 1)
		restartWith(nil, "--api-cert-dir="+dir)
		resp, err := first.Head(address)
		Expect(err).NotTo(HaveOccurred())
		defer resp.Body.Close()
		Expect(resp).To(HaveHTTPStatus(200))
		Eventually(renew().Head).WithArguments(address).Should(HaveHTTPStatus(200))
	})
})
