package explain

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"

	"etcd-usher/hooks/plan/why"
)

func parse(t *testing.T, pattern string, visit func(ast.Node)) {
	files, _ := filepath.Glob(pattern)
	if len(files) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			visit(node)
		}
	}
}

func TestEveryReasonHasWords(t *testing.T) {
	worded := map[string]bool{}
	note := func(e ast.Expr) {
		if name, ok := e.(*ast.SelectorExpr); ok {
			worded[name.Sel.Name] = true
		}
	}
	parse(t, "words*.go", func(node ast.Node) {
		switch node := node.(type) {
		case *ast.KeyValueExpr:
			note(node.Key)
		case *ast.CaseClause:
			for _, e := range node.List {
				note(e)
			}
		}
	})
	values := map[string]string{}
	parse(t, "../why/*.go", func(node ast.Node) {
		var name string
		switch node := node.(type) {
		case *ast.ValueSpec:
			name = node.Names[0].Name
			value := node.Values[0].(*ast.BasicLit).Value
			if other, taken := values[value]; taken {
				t.Errorf("why.%s has the same value as why.%s", name, other)
			}
			values[value] = name
		case *ast.TypeSpec:
			if s, ok := node.Type.(*ast.StructType); ok && len(s.Fields.List) > 0 && s.Fields.List[0].Names == nil {
				name = node.Name.Name
			}
		}
		if name != "" && !worded[name] {
			t.Errorf("why.%s has no words", name)
		}
	})
}

func TestACodeHoldsNoParticulars(t *testing.T) {
	got := []string{Code(why.CatchingUp{Entries: 7}), Code(why.LastVoter), Code(nil)}
	if strings.Join(got, ",") != "catching-up,last-voter," {
		t.Errorf("got %q", got)
	}
}
