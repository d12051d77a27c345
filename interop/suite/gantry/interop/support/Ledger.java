package gantry.interop.support;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Queue;
import java.util.Set;

/** Sets the events that a group should get against their first deliveries to any of its members. */
public final class Ledger {
  /** The numbers of a key's events rise in the order of sending. */
  public record Event(String key, int number) {
    public static Event parse(String body) {
      String[] fields = body.split(" ");
      return new Event(fields[0], Integer.parseInt(fields[1]));
    }

    public String body() {
      return key + " " + number;
    }
  }

  private final Set<Event> sent = new LinkedHashSet<>();
  private final Set<Event> delivered = new LinkedHashSet<>();

  public synchronized void sent(Event event) {
    sent.add(event);
  }

  public synchronized void delivered(Event event) {
    delivered.add(event);
  }

  /** How many events have yet to be delivered. */
  public synchronized long missing() {
    return sent.stream().filter(event -> !delivered.contains(event)).count();
  }

  /** The events that came when another of their key was due. Ask only while none is being sent. */
  public synchronized List<Event> outOfTurn() {
    var due = new HashMap<String, Queue<Event>>();
    sent.forEach(event -> due.computeIfAbsent(event.key(), key -> new ArrayDeque<>()).add(event));

    var outOfTurn = new ArrayList<Event>();
    for (Event event : delivered) {
      if (!event.equals(due.getOrDefault(event.key(), new ArrayDeque<>()).poll())) {
        outOfTurn.add(event);
      }
    }
    return outOfTurn;
  }
}
