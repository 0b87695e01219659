package compatibility_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

var (
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[a-z-]+)(?: \S+)?(?:  |$)`)
	commandList = regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
	metricName  = regexp.MustCompile(`"(entrega_[a-z_]+)"`)
)

func commandsAndFlags(root string) (names []string) {
	var visit func(program string, args ...string)
	visit = func(program string, args ...string) {
		help := string(must(exec.Command(filepath.Join(root, "bin", program), append(args, "--help")...).Output()))
		command := strings.Join(append([]string{program}, args...), " ")
		for _, match := range flagLine.FindAllStringSubmatch(help, -1) {
			names = append(names, command+" "+match[2], strings.TrimSpace(command+" "+match[1]))
		}
		if list := commandList.FindStringSubmatch(help); list != nil {
			for line := range strings.Lines(list[1]) {
				visit(program, append(args, strings.Fields(line)[0])...)
			}
		}
	}
	visit("entrega")
	visit("kubectl-entrega")
	return names
}

func readYAML[T any](file string) (value T) {
	Expect(yaml.Unmarshal(must(os.ReadFile(file)), &value)).To(Succeed())
	return value
}

type schema struct {
	Properties map[string]schema
	Items      *schema
}

func (s schema) paths(prefix string) (paths []string) {
	if s.Items != nil {
		return s.Items.paths(prefix)
	}
	for name, property := range s.Properties {
		paths = append(append(paths, prefix+name), property.paths(prefix+name+".")...)
	}
	return paths
}

func chartValues(root string) []string {
	return readYAML[schema](filepath.Join(root, "config/helm/values.schema.json")).paths("")
}

func resourceFields(root string) (names []string) {
	type definition struct {
		Spec struct {
			Names    struct{ Kind string }
			Versions []struct {
				Name   string
				Schema struct{ OpenAPIV3Schema schema }
			}
		}
	}
	for _, file := range must(filepath.Glob(filepath.Join(root, "config/crd/bases/*.yaml"))) {
		spec := readYAML[definition](file).Spec
		for _, version := range spec.Versions {
			names = append(names, version.Schema.OpenAPIV3Schema.paths(version.Name+" "+spec.Names.Kind+" ")...)
		}
	}
	return names
}

func routes(root string) (names []string) {
	type document struct {
		Paths map[string]map[string]struct{}
	}
	for route, methods := range readYAML[document](filepath.Join(root, "docs/openapi.json")).Paths {
		for method := range methods {
			names = append(names, strings.ToUpper(method)+" "+route)
		}
	}
	return names
}

// eachSource visits the Go files below dir that are not tests.
func eachSource(root, dir string, visit func(name string, text []byte)) {
	Expect(fs.WalkDir(os.DirFS(root), dir, func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			visit(name, must(os.ReadFile(filepath.Join(root, name))))
		}
		return err
	})).To(Succeed())
}

func metrics(root string) (names []string) {
	eachSource(root, "dispatcher/internal/telemetry", func(_ string, text []byte) {
		for _, match := range metricName.FindAllSubmatch(text, -1) {
			names = append(names, string(match[1]))
		}
	})
	return names
}

func exportedNames(root string) (names []string) {
	for _, dir := range []string{"api", "controllers", "dispatcher", "test/entregatest", "clients/go"} {
		eachSource(root, dir, func(name string, text []byte) {
			// The generated client follows from the routes and their keys.
			if !strings.Contains(name, "/internal/") && !strings.HasPrefix(name, "clients/go/api/") {
				for _, declared := range exportedBy(must(parser.ParseFile(token.NewFileSet(), name, text, 0))) {
					names = append(names, path.Dir(name)+" "+declared)
				}
			}
		})
	}
	return names
}

// exportedBy gives a struct's field its type too.
func exportedBy(file *ast.File) (names []string) {
	ast.FileExports(file)
	var owner string
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Recv == nil {
				names = append(names, node.Name.Name)
			} else if receiver := strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*"); token.IsExported(receiver) {
				names = append(names, receiver+"."+node.Name.Name)
			}
			return false
		case *ast.ValueSpec:
			for _, name := range node.Names {
				names = append(names, name.Name)
			}
			return false
		case *ast.TypeSpec:
			owner, names = node.Name.Name, append(names, node.Name.Name)
		case *ast.Field:
			for _, name := range node.Names {
				names = append(names, owner+"."+name.Name+" "+types.ExprString(node.Type))
			}
			return false
		}
		return true
	})
	return names
}
