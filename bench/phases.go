package main

import "context"

// A phase puts a running server under one kind of load and records figures.
type phase struct {
	name string
	run  measurement
}

type measurement func(context.Context, *trial) error

var (
	idlePhase     = phase{"idle", measureIdle}
	sendPhase     = phase{"send", watchingMemory(sendMemory, measureSends)}
	blockingPhase = phase{"blocking", measureBlockingSends}
	javaPhase     = phase{"java", measureJavaSends}
	latencyPhase  = phase{"latency", measureLatency}
	soakPhase     = phase{"soak", measureSoak}
	readPhase     = phase{"read", watchingMemory(readMemory, measureReads)}
	tenfoldPhase  = phase{"tenfold", watchingMemory(tenfoldMemory, measureTenfold)}
	scalePhase    = phase{"scale", watchingMemory(scaleMemory, measureScale)}
	lookupPhase   = phase{"lookup", measureLookups}
	timersPhase   = phase{"timers", watchingMemory(timerMemory, measureTimers)}
	lightPhase    = phase{"light", watchingMemory(lightMemory, measureLight)}
	replicasPhase = phase{"replicas", watchingMemory(replicatedPeak, measureReplicated)}
	failoverPhase = phase{"failover", measureFailover}
	followPhase   = phase{"follow", measureFollowing}
	refillPhase   = phase{"refill", measureRefill}
	coldPhase     = phase{"cold", measureColdReads}
	sizesPhase    = phase{"sizes", measureSizes}
	millionPhase  = phase{"million", watchingMemory(millionMemory, measureMillion)}
	producePhase  = kafkaPhase("produce", watchingMemory(produceMetrics.peak, measureProduce))
	fetchPhase    = kafkaPhase("fetch", watchingMemory(fetchMetrics.peak, measureFetch))
	widePhase     = kafkaPhase("wide", watchingMemory(wideMetrics.peak, measureWide))
	lz4Phase      = kafkaPhase("lz4", lz4Load.measure)
	zstdPhase     = kafkaPhase("zstd", zstdLoad.measure)
	diskPhase     = phase{"disk", measureDisk}

	// These go by the name of another.
	bareSyncPhase     = phase{"latency", measureBareSyncs}
	kafkaSizesPhase   = kafkaPhase("sizes", measureKafkaSizes)
	syncingTopicPhase = kafkaPhase("produce", measureSyncingTopic)

	rocketMQCrowdPhase = crowdPhase(rocketMQCrowdMemory, false)
	kafkaCrowdPhase    = crowdPhase(kafkaCrowdMemory, true) // of the same name

	allPhases = append([]phase{
		idlePhase, sendPhase, blockingPhase, javaPhase, latencyPhase, readPhase, coldPhase, sizesPhase, tenfoldPhase, soakPhase,
		scalePhase, millionPhase, lookupPhase, timersPhase, lightPhase,
		replicasPhase, failoverPhase, followPhase, refillPhase, producePhase, fetchPhase, widePhase, lz4Phase, zstdPhase, diskPhase,
		rocketMQCrowdPhase,
	}, stalledPhases()...)
)
