package gantry.interop.support;

import gantry.interop.harness.Setting;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/** Gives a test a fresh server, because it needs settings or changes what all topics share. */
@Target(ElementType.METHOD)
@Retention(RetentionPolicy.RUNTIME)
public @interface OwnServer {
  Setting[] value() default {};
}
