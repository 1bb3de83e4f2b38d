package browsertest

import (
	"os"
	"path/filepath"

	"github.com/retake/retake/internal/testenv"
)

// Audit fails the test for each serious or critical finding of axe-core in the
// page as it stands, in either theme.
func (p *Page) Audit() {
	p.t.Helper()
	p.Until("true")
	if !Eval[bool](p, `"axe" in globalThis`) {
		Eval[any](p, p.axeSource()+"\n;null")
	}
	defer p.SetTheme(p.theme)
	for _, theme := range []Theme{Light, Dark} {
		p.SetTheme(theme)
		coloursOnly := theme == Dark // a theme changes nothing else
		for _, finding := range Eval[[]string](p, "probe.audit(%s)", coloursOnly) {
			p.t.Errorf("axe-core, %s theme, at %s: %s", theme, p.Address(), finding)
		}
	}
}

// axeSource finds the package as Node would: in the working folder or one above it.
func (p *Page) axeSource() string {
	p.t.Helper()
	dir, err := os.Getwd()
	p.must("find axe-core", err)
	for below := ""; dir != below; below, dir = dir, filepath.Dir(dir) {
		if source, err := os.ReadFile(filepath.Join(dir, "node_modules", "axe-core", "axe.min.js")); err == nil {
			return string(source)
		}
	}
	testenv.Missing(p.t, "axe-core is not installed; scripts/test installs it")
	return ""
}
