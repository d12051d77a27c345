package gantry.interop;

import com.fasterxml.jackson.annotation.JsonProperty;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.spring.annotation.ConsumeMode;
import org.apache.rocketmq.spring.annotation.MessageModel;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Import;

/** An ordinary Spring Boot application, whose listeners remember what they hear. */
@EnableAutoConfiguration
@Import({Shop.Billing.class, Shop.Tracking.class, Shop.PriceCache.class})
class Shop {
  record Order(@JsonProperty("id") int id, @JsonProperty("item") String item) {}

  @RocketMQMessageListener(
      topic = "orders",
      selectorExpression = "paid || refunded",
      consumerGroup = "billing")
  static class Billing implements RocketMQListener<Order> {
    final List<Order> heard = new CopyOnWriteArrayList<>();

    @Override
    public void onMessage(Order order) {
      heard.add(order);
    }
  }

  @RocketMQMessageListener(
      topic = "parcels",
      consumerGroup = "tracking",
      consumeMode = ConsumeMode.ORDERLY)
  static class Tracking implements RocketMQListener<String> {
    final List<String> heard = new CopyOnWriteArrayList<>();

    @Override
    public void onMessage(String event) {
      heard.add(event);
    }
  }

  @RocketMQMessageListener(
      topic = "prices",
      consumerGroup = "price-cache",
      messageModel = MessageModel.BROADCASTING)
  static class PriceCache implements RocketMQListener<MessageExt> {
    final List<MessageExt> heard = new CopyOnWriteArrayList<>();

    @Override
    public void onMessage(MessageExt price) {
      heard.add(price);
    }
  }
}
