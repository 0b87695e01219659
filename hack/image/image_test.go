package main

import (
	"archive/tar"
	"crypto/x509"
	"encoding/json"
	"io"
	"io/fs"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestImage(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Image")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// build makes an empty program, since a real one for another platform takes minutes.
func build(goos, goarch string) string {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	Expect(os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\nfunc main() {}\n"), 0o600)).To(Succeed())
	cmd := exec.Command("go", "build", "-o", "entrega", "main.go")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	Expect(cmd.CombinedOutput()).To(BeEmpty())
	return filepath.Join(dir, "entrega")
}

var _ = Describe("The image", func() {
	It("is the same in a registry, in a tar file and unpacked for the Dockerfile", func() {
		server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
		defer server.Close()
		dir, programs := GinkgoT().TempDir(), []string{build("linux", "arm64"), build("linux", "amd64")}
		GinkgoT().Setenv("DOCKER_CONFIG", dir)
		named, archive, sbom := server.Listener.Addr().String()+"/entrega:v1.2.3", filepath.Join(dir, "image.tar"), filepath.Join(dir, "sbom.json")
		Expect(run(options{name: named, push: true}, programs)).To(Succeed())
		Expect(run(options{name: named, tar: archive, sbom: sbom}, programs)).To(Succeed())
		Expect(run(options{name: named, unpack: filepath.Join(dir, "root")}, programs)).To(Succeed())

		tag := must(name.NewTag(named))
		pushed := must(remote.Index(tag))
		Expect(validate.Index(pushed)).To(Succeed())
		Expect(must(pushed.IndexManifest()).Manifests).To(HaveExactElements(HaveField("Platform.Architecture", "arm64"), HaveField("Platform.Architecture", "amd64")))
		Expect(exec.Command("tar", "-xf", archive, "-C", dir).CombinedOutput()).To(BeEmpty())
		Expect(must(must(layout.ImageIndexFromPath(dir)).IndexManifest()).Manifests).To(ConsistOf(
			And(HaveField("Digest", must(pushed.Digest())), HaveField("Annotations", HaveKeyWithValue("io.containerd.image.name", named)))))

		image := must(remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: "arm64"})))
		Expect(must(image.ConfigFile()).Config).To(And(HaveField("User", "65532:65532"), HaveField("Entrypoint", []string{"/entrega"})))
		unpacked, files := os.DirFS(filepath.Join(dir, "root")), map[string][]byte{}
		for layer := tar.NewReader(mutate.Extract(image)); ; {
			header, err := layer.Next()
			if err != nil {
				Expect(err).To(MatchError(io.EOF))
				break
			}
			if header.Typeflag == tar.TypeReg {
				files[header.Name] = must(io.ReadAll(layer))
				Expect(string(must(fs.ReadFile(unpacked, header.Name)))).To(Equal(string(files[header.Name])), header.Name)
			}
		}
		Expect(string(files["entrega"])).To(Equal(string(must(os.ReadFile(programs[0])))))
		Expect(x509.NewCertPool().AppendCertsFromPEM(files[rootsPath])).To(BeTrue())
		Expect(time.LoadLocationFromTZData("", files["usr/share/zoneinfo/America/Sao_Paulo"])).NotTo(BeNil())

		var b bill
		Expect(json.Unmarshal(must(os.ReadFile(sbom)), &b)).To(Succeed())
		Expect(b.Components).To(ContainElement(HaveField("PURL", HavePrefix("pkg:golang/stdlib@1."))))
	})

	It("refuses what could not run in it", func() {
		Expect(run(options{name: "entrega:v1"}, []string{build("freebsd", "amd64")})).To(MatchError(ContainSubstring("GOOS=linux")))
		Expect(run(options{name: "Entrega:v1"}, nil)).To(MatchError(ContainSubstring("repository")))
	})
})
