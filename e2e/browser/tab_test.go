// Package browser tests the console in Chromium, as a reviewer meets it.
package browser

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"toolgate/internal/dev/gatetest"
)

// need skips a test that lacks a tool, except in CI.
func need(t *testing.T, found bool, what string) {
	t.Helper()
	if !found && os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing", what)
	} else if !found {
		t.Skipf("%s is missing", what)
	}
}

// tab is a browser of its own, at one gateway.
type tab struct {
	t   *testing.T
	ctx context.Context
	g   *gatetest.Gateway
}

func newTab(t *testing.T, g *gatetest.Gateway) *tab {
	t.Helper()
	program, err := exec.LookPath("chromium")
	need(t, err == nil, "chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.IgnoreCertErrors,                         // the tests' own certificates
		chromedp.Flag("disable-back-forward-cache", true), // so that Back always draws the page anew
		chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // it does not start as root otherwise
	}
	ctx, giveUp := context.WithTimeout(context.Background(), 10*gatetest.Patience)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); closeBrowser(); giveUp() })
	b := &tab{t: t, ctx: ctx, g: g}
	b.do()
	return b
}

// signedIn returns a tab at alice's inbox.
func signedIn(t *testing.T, g *gatetest.Gateway) *tab {
	t.Helper()
	b := newTab(t, g)
	b.open("/")
	b.signIn("alice")
	return b
}

func (b *tab) signIn(name string) {
	b.t.Helper()
	b.fill("[name=name]", name)
	b.fill("[name=password]", name+"-password")
	b.press("main button")
}

func (b *tab) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.must(chromedp.Do(b.ctx, steps...))
}

// load does something that leads to a page, and returns that page's status.
func (b *tab) load(step chromedp.Action[chromedp.Void]) int {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, gatetest.Patience)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, step)
	b.must(err)
	return int(response.Status)
}

func (b *tab) open(path string) {
	b.t.Helper()
	b.load(chromedp.Navigate(b.g.AdminURL() + path))
}

// awaitReady waits out the moment in which a control that has moved, or has just been loaded, takes no tap.
func (b *tab) awaitReady(selector string) {
	b.t.Helper()
	gatetest.Eventually(b.t, selector+" to be ready", func() bool {
		return eval[bool](b, "[...document.querySelectorAll(`"+selector+"`)].some((e) => getComputedStyle(e).pointerEvents !== 'none')")
	})
}

// press is click for what leads to a page, and returns that page's status.
func (b *tab) press(selector string) int {
	b.t.Helper()
	b.awaitReady(selector)
	return b.load(chromedp.Click(chromedp.CSS(selector)))
}

func (b *tab) click(selectors ...string) {
	b.t.Helper()
	for _, selector := range selectors {
		b.awaitReady(selector)
		b.do(chromedp.Click(chromedp.CSS(selector)))
	}
}

// another opens one more tab in the same browser.
func (b *tab) another() *tab {
	ctx, closeTab := chromedp.NewContext(b.ctx)
	b.t.Cleanup(closeTab)
	other := &tab{t: b.t, ctx: ctx, g: b.g}
	other.do()
	return other
}

func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

func (b *tab) stopScripts() {
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	b.must(err)
}

func eval[T any](b *tab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	b.must(err)
	return value
}

// await waits until the title or the page shows each text.
func (b *tab) await(texts ...string) {
	b.t.Helper()
	var shown string
	defer func() {
		if b.t.Failed() {
			b.t.Logf("the page shows: %.3000s", shown)
		}
	}()
	for _, text := range texts {
		gatetest.Eventually(b.t, text, func() bool {
			shown = eval[string](b, `document.title + "\n" + document.body.innerText`)
			return strings.Contains(shown, text)
		})
	}
}

func (b *tab) wantCount(selector string, want int) {
	b.t.Helper()
	if got := eval[int](b, "document.querySelectorAll(`"+selector+"`).length"); got != want {
		b.t.Fatalf("the page has %d of %s, want %d", got, selector, want)
	}
}
