package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/bridle-go/bridle/decisionlog/stats"
	"github.com/bridle-go/bridle/internal/display"
)

const (
	maxRunRows = 100
	// maxHeatMapSize bounds the rows and the columns of a heat map.
	maxHeatMapSize = 50
)

// Run is one row of a comparison of runs.
type Run struct {
	// Name is plain text.
	Name string
	// Parameters are optional. The two with the most distinct values are the heat map's axes.
	Parameters map[string]float64
	Stats      *stats.Summary
}

// AddRun adds a run to the comparison, which ranks runs by Sharpe ratio and lists the first 100.
// The page keeps run's map and summary, so do not change them afterward.
func (p *Page) AddRun(run Run) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if run.Stats == nil {
		p.err = cmp.Or(p.err, errors.New("report: AddRun: Stats is nil"))
		return
	}
	p.runs = append(p.runs, run)
}

type runsView struct {
	Note    string
	Table   *table
	HeatMap *heatMap
}

type heatMap struct {
	Caption, Corner string
	Columns         []string
	Rows            []tableRow
}

// getSharpe ranks an undefined ratio last.
func (r *Run) getSharpe() float64 {
	sharpe, defined := r.Stats.Sharpe.Float64()
	if !defined {
		return math.Inf(-1)
	}
	return sharpe
}

func newRunsView(runs []Run) *runsView {
	if len(runs) == 0 {
		return nil
	}
	ranked := slices.SortedStableFunc(slices.Values(runs), func(a, b Run) int { return cmp.Compare(b.getSharpe(), a.getSharpe()) })
	view := &runsView{
		Note: formatPlural(len(runs), "run") + ", ranked by Sharpe ratio.", HeatMap: newHeatMap(ranked),
		Table: &table{Header: []string{"Run", "Sharpe", "Net PnL", "Return", "Max drawdown", "Trades", "Win rate", "Entries refused"}},
	}
	if len(ranked) > maxRunRows {
		view.Note += fmt.Sprintf(" The first %d are listed.", maxRunRows)
	}
	summaries := make([]*stats.Summary, len(ranked))
	for i, run := range ranked {
		summaries[i] = run.Stats
		if i < maxRunRows {
			view.Table.Rows = append(view.Table.Rows, newRunRow(&run))
		}
	}
	if view.HeatMap != nil {
		deflated := stats.DeflateSharpe(summaries[0], summaries)
		view.Note += fmt.Sprintf(" By chance alone the best would have a Sharpe ratio of %s. The probability that it is truly above that (its deflated Sharpe ratio) is %s; 95%% is the usual standard.",
			deflated.Threshold, deflated.Probability.Percent())
	}
	return view
}

func newRunRow(run *Run) tableRow {
	summary := run.Stats
	return tableRow{truncate(run.Name, maxNameLength), []cell{
		{Text: summary.Sharpe.String()}, newUSDCell(summary.NetPnL), {Text: summary.Return.Percent()}, {Text: summary.MaxDrawdown.Percent()},
		{Text: display.FormatCount(summary.TradeCount)}, {Text: summary.WinRate.Percent()}, newRefusedCell(&summary.Trading),
	}}
}

// axis is a parameter with its distinct values, in ascending order.
type axis struct {
	name   string
	values []float64
}

// findAxes returns the parameters that vary, those with the most values first.
func findAxes(runs []Run) (axes []axis) {
	valuesByName := map[string][]float64{}
	for _, run := range runs {
		for name, value := range run.Parameters {
			valuesByName[name] = append(valuesByName[name], value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(valuesByName)) {
		values := slices.Compact(slices.Sorted(slices.Values(valuesByName[name])))
		if len(values) > 1 {
			axes = append(axes, axis{name, values})
		}
	}
	slices.SortStableFunc(axes, func(a, b axis) int { return len(b.values) - len(a.values) })
	return axes
}

// getGroupSize returns how many consecutive values share a row or a column.
func (a *axis) getGroupSize() int { return (len(a.values) + maxHeatMapSize - 1) / maxHeatMapSize }

func (a *axis) findIndex(run *Run) (index int, found bool) {
	index, found = slices.BinarySearch(a.values, run.Parameters[a.name])
	return index / a.getGroupSize(), found
}

func (a *axis) listLabels() (labels []string) {
	for group := range slices.Chunk(a.values, a.getGroupSize()) {
		label := strconv.FormatFloat(group[0], 'g', 6, 64)
		if len(group) > 1 {
			label += "–" + strconv.FormatFloat(group[len(group)-1], 'g', 6, 64)
		}
		labels = append(labels, label)
	}
	return labels
}

// newHeatMap returns nil if no parameter varies. ranked has the best run first.
func newHeatMap(ranked []Run) *heatMap {
	axes := findAxes(ranked)
	if len(axes) == 0 {
		return nil
	}
	columnAxis, rowAxis, rowLabels := axes[0], axis{values: []float64{0}}, []string{""}
	grid := &heatMap{Caption: "Sharpe ratio for each combination.", Corner: cloneName(columnAxis.name) + " →", Columns: columnAxis.listLabels()}
	if len(axes) > 1 {
		rowAxis, rowLabels = axes[1], axes[1].listLabels()
		grid.Corner = cloneName(rowAxis.name) + " ↓  " + grid.Corner
	}
	if len(axes) > 2 || columnAxis.getGroupSize() > 1 {
		grid.Caption = "The highest Sharpe ratio among the runs in each cell."
	}
	for _, label := range rowLabels {
		grid.Rows = append(grid.Rows, tableRow{label, make([]cell, len(grid.Columns))})
	}
	var maxMagnitude float64
	for _, run := range ranked {
		sharpe, _ := run.Stats.Sharpe.Float64()
		maxMagnitude = max(maxMagnitude, math.Abs(sharpe))
	}
	for _, run := range slices.Backward(ranked) {
		row, hasRow := rowAxis.findIndex(&run)
		column, hasColumn := columnAxis.findIndex(&run)
		if hasRow && hasColumn {
			sharpe, _ := run.Stats.Sharpe.Float64()
			grid.Rows[row].Cells[column] = cell{run.Stats.Sharpe.String(), selectHeatStyle(sharpe, maxMagnitude)}
		}
	}
	return grid
}
