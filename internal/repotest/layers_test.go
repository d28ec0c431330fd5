package repotest

import (
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const gatePrefix = module + "/risk/internal/"

// gateLayers lists the packages under risk/internal from the bottom up. Each may import only those before it.
var gateLayers = []string{
	"amount", "clock", "config", "ids", "env", "candles", "trades", "sizer", "halts", "orders", "position", "portfolio", "spot", "pnl",
	"account", "pretrade", "protection", "replication", "audit", "core", "executor",
}

type listedPackage struct {
	ImportPath, Dir, Export string
	GoFiles, Imports        []string
}

// gatePackage is a type-checked package under risk/internal.
type gatePackage struct {
	listedPackage
	name    string
	fileSet *token.FileSet
	files   []*ast.File
	info    *types.Info
}

func loadGatePackages(t *testing.T) (loaded []gatePackage) {
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-json=ImportPath,Dir,Export,GoFiles,Imports", "./risk/internal/...")
	list.Dir = "../.."
	output, err := list.Output()
	require.NoError(t, err)
	fileSet, exports := token.NewFileSet(), map[string]string{}
	config := types.Config{Importer: importer.ForCompiler(fileSet, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })}
	for decoder := json.NewDecoder(strings.NewReader(string(output))); decoder.More(); {
		p := gatePackage{fileSet: fileSet, info: &types.Info{Selections: map[*ast.SelectorExpr]*types.Selection{}}}
		require.NoError(t, decoder.Decode(&p.listedPackage))
		exports[p.ImportPath], p.name = p.Export, path.Base(p.ImportPath)
		if !strings.HasPrefix(p.ImportPath, gatePrefix) {
			continue
		}
		for _, name := range p.GoFiles {
			file, err := parser.ParseFile(fileSet, filepath.Join(p.Dir, name), nil, parser.ParseComments)
			require.NoError(t, err)
			p.files = append(p.files, file)
		}
		_, err := config.Check(p.ImportPath, fileSet, p.files, p.info)
		require.NoError(t, err)
		loaded = append(loaded, p)
	}
	require.Len(t, loaded, len(gateLayers), "add a new package to gateLayers")
	return loaded
}

// isForeignWrite reports whether assigning to target changes shared state that another gate package declares.
// Filling in a local value of another package's type is no such write.
func (p *gatePackage) isForeignWrite(target ast.Expr) bool {
	isShared, isForeign, hasOwner := false, false, false
	for {
		switch expression := target.(type) {
		case *ast.IndexExpr:
			target, isShared = expression.X, true
		case *ast.SelectorExpr:
			selection := p.info.Selections[expression]
			if selection == nil {
				return isShared && isForeign
			}
			owner := selection.Obj().Pkg().Path()
			if receiver := types.TypeString(selection.Recv(), nil); !strings.HasPrefix(owner, gatePrefix) && strings.Contains(receiver, gatePrefix) {
				owner = strings.TrimPrefix(receiver[:strings.LastIndex(receiver, ".")], "*") // a field promoted from the root package
			}
			if !hasOwner && strings.HasPrefix(owner, gatePrefix) {
				hasOwner, isForeign = true, owner != p.ImportPath
			}
			target, isShared = expression.X, isShared || selection.Indirect()
		default:
			return isShared && isForeign
		}
	}
}

func TestGateLayers(t *testing.T) {
	for _, p := range loadGatePackages(t) {
		t.Run(p.name, func(t *testing.T) {
			for _, imported := range p.Imports {
				if name, isGatePackage := strings.CutPrefix(imported, gatePrefix); isGatePackage {
					assert.Less(t, slices.Index(gateLayers, name), slices.Index(gateLayers, p.name), "it imports %s", name)
				}
			}
			hasInvariants := slices.ContainsFunc(p.files, func(f *ast.File) bool { return strings.Contains(f.Doc.Text(), "Invariants") })
			assert.True(t, hasInvariants, "its doc comment lists no invariants")
			for _, file := range p.files {
				for node := range ast.Preorder(file) {
					var targets []ast.Expr
					switch statement := node.(type) {
					case *ast.AssignStmt:
						targets = statement.Lhs
					case *ast.IncDecStmt:
						targets = []ast.Expr{statement.X}
					case *ast.IfStmt:
						declaration, isAssignment := statement.Init.(*ast.AssignStmt)
						isDeclaration := statement.Init == nil || isAssignment && declaration.Tok == token.DEFINE
						assert.True(t, isDeclaration, "%s: the condition hides an assignment or a call", p.fileSet.Position(node.Pos()))
					}
					assert.False(t, slices.ContainsFunc(targets, p.isForeignWrite), "%s: only the declaring package may write this field", p.fileSet.Position(node.Pos()))
				}
			}
		})
	}
}
