package load

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// maxEventBytes bounds the size of a vending event.
const maxEventBytes = 512

var (
	regions  = []string{"north", "south", "east", "west", "central", "airport", "harbour", "campus"}
	products = []string{
		"Sparkling water 500 ml", "Cola 330 ml", "Green tea 500 ml", "Iced coffee 250 ml", "Orange juice 330 ml", "Energy drink 250 ml",
		"Salted crisps 40 g", "Chocolate bar 50 g", "Oat biscuits 80 g", "Trail mix 60 g", "Instant noodles", "Cheese sandwich",
	}
	payments = []string{"card", "card", "wallet", "wallet", "qr", "cash"}
	faults   = []string{"motor stalled", "coin jam", "door open", "card reader offline", "too warm", "product not detected"}
)

// vendingEvents returns the JSON that a fleet of vending machines might send: sales, readings and a few faults,
// with random ids and rising times. A seed always gives the same events.
func vendingEvents(seed uint64, n int) [][]byte {
	r := rand.New(rand.NewPCG(seed, 0))
	pick := func(from []string) string { return from[r.IntN(len(from))] }
	events, now := make([][]byte, n), time.Date(2026, time.March, 2, 8, 0, 0, 0, time.UTC)
	for i := range events {
		now = now.Add(time.Duration(r.IntN(40)) * time.Millisecond)
		machine := r.IntN(10_000)
		e := fmt.Appendf(nil, `{"eventId":"%08x-%04x-4%03x-a%03x-%012x","time":%q,"machineId":"vm-%05d","storeId":"store-%03d",`+
			`"region":%q,"firmware":"4.%d.%d","schemaVersion":3,`,
			r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<12), r.Int64N(1<<48), now.Format("2006-01-02T15:04:05.000Z"),
			machine, machine/20, regions[machine/20%len(regions)], machine%3, machine%7)
		switch kind := r.IntN(20); {
		case kind < 13:
			product := r.IntN(len(products))
			e = fmt.Appendf(e, `"type":"sale","item":{"sku":"SKU-%d","name":%q,"slot":"%c%d","quantity":%d,"priceCents":%d},`+
				`"payment":{"method":%q,"currency":"EUR","authorization":"%06d","approved":%t},"stockLeft":%d}`,
				40_100+37*product, products[product], 'A'+r.IntN(6), 1+r.IntN(9), 1+r.IntN(8)/7, 120+30*product,
				pick(payments), r.IntN(1_000_000), r.IntN(50) > 0, r.IntN(16))
		case kind < 19:
			e = fmt.Appendf(e, `"type":"telemetry","temperatureCelsius":%.1f,"humidityPercent":%d,"doorOpen":%t,"signalDbm":%d,`+
				`"uptimeSeconds":%d,"cashBoxCents":%d}`,
				4+r.NormFloat64(), 35+r.IntN(30), r.IntN(100) == 0, -60-r.IntN(45), r.IntN(3_000_000), 10*r.IntN(4000))
		default:
			e = fmt.Appendf(e, `"type":"fault","severity":%d,"message":%q,"attempts":%d}`, 1+r.IntN(3), pick(faults), 1+r.IntN(5))
		}
		events[i] = e
	}
	return events
}
