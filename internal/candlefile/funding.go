package candlefile

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/bridle-go/bridle"
)

const rateColumn = closeColumn

var fundingSchema = &schema{
	noun: "funding rate", header: "time,funding_rate", object: `{"time":…,"fundingRate":…}`,
	labels: [columnCount]string{timeColumn: "time", rateColumn: "funding rate", symbolColumn: "symbol", clockColumn: "time of day"},
	names: [columnCount][]string{
		timeColumn:   append([]string{"fundingtime", "calctime"}, timeNames...),
		rateColumn:   {"fundingrate", "lastfundingrate", "rate"},
		symbolColumn: symbolNames,
	},
	required: []int{timeColumn, rateColumn},
}

// ReadFunding returns the Time, Symbol and Rate of each row of a funding history,
// oldest first. Symbol is empty if the file names no market.
func ReadFunding(path string) (settlements []bridle.Funding, err error) {
	var f reader
	if err := f.open(path, fundingSchema, f.endsDescend); err != nil {
		return nil, err
	}
	defer f.Close()
	for {
		var settlement bridle.Funding
		err := f.next(func(r *row) (err error) {
			if strings.Contains(r.Cells[rateColumn], "%") || r.IsPercent {
				return fmt.Errorf("the funding rate %.40q is a percentage: write it as a fraction, such as 0.0001 for 0.01%%", r.Cells[rateColumn])
			}
			settlement.Symbol = strings.Clone(r.Cells[symbolColumn])
			if settlement.Time, err = f.rowTime(r); err != nil {
				return err
			}
			settlement.Rate, err = f.parseAmount(r, rateColumn)
			return err
		})
		switch {
		case errors.Is(err, io.EOF):
			return settlements, nil
		case err != nil:
			return nil, err
		}
		settlements = append(settlements, settlement)
	}
}
