package gantry.interop.harness;

import java.util.Locale;

/** The two servers that the tests run against. */
enum Product {
  GANTRY,
  APACHE;

  /** The one that {@code -Dserver} chose. */
  static final Product UNDER_TEST =
      valueOf(System.getProperty("interop.server").toUpperCase(Locale.ROOT));
}
